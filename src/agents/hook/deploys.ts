// Did the agent deploy to production in this turn? It goes by the commands that ran, so the message's language does not matter.
import { CHANGES_NOTHING, DEPLOY_TOOLS } from './deploy-tools.js';
import { currentKubeContext } from './kube-context.js';
import { commandsIn, type ShellCommand } from './shell-line.js';
import type { ToolCall } from './tool-calls.js';

export interface Deploy {
  /** When its tool call began. */
  at: number | undefined;
  /** Whether the agent used prodproof after it. This stands in for the time where a transcript has none. */
  isFollowedUp: boolean;
}

const PRODUCTION = /(?<![a-z]|(?:pre|non)[-_])(?:prod|production|prd)(?![a-z])/i;
const ELSEWHERE =
  /(?<![a-z])(?:staging|stage|stg|dev|development|test|testing|qa|uat|preview|sandbox|demo|local|localhost|(?:pre|non)[-_]?prod|kind(?=-)|k3d|minikube|docker-desktop|orbstack)(?![a-z])/i;
/** Such words describe a build or a flag, and no place. */
const NO_PLACE = /\bNODE_ENV=\S+|--stage\b|--(?:skip|no)-\S+|\/dev\/\w+|\/usr\/local\b|\.local\b(?=\/)/g;
const OTHER_HOST = /(?:^| )(?:ssh |DOCKER_(?:HOST|CONTEXT)=|-H |--host[ =]|--context[ =])/;
const USES_KUBECONFIG = /^(?:kubectl|oc|helm|helmfile)$/;
const OTHER_CLUSTER = /(?:^| )(?:ssh |KUBECONFIG=|--(?:kube-?)?(?:context|config|cluster|server)[ =])/;
/** A command that chooses where later ones act. */
const CHOOSES_PLACE =
  /^(?:kubectx|kubens|kubectl config (?:use|set)-context|docker context use|\w+ workspace select|gcloud config set project|kind create|k3d cluster create|minikube start|export (?:KUBECONFIG|AWS_PROFILE|\w*ENV|STAGE)=)/;

function placeIn(text: string): 'production' | 'elsewhere' | undefined {
  const words = text.replace(NO_PLACE, '');
  if (PRODUCTION.test(words)) return 'production';
  return ELSEWHERE.test(words) || /^kind /.test(words) ? 'elsewhere' : undefined;
}

const lineOf = ({ program, args }: ShellCommand): string => [program, ...args].join(' ');

/** `surroundings` are the commands before it that may name its environment, nearest first. */
function deploysToProduction(command: ShellCommand, surroundings: string[], kubeContext: () => string): boolean {
  const line = lineOf(command);
  const tool = DEPLOY_TOOLS.find((one) => one.command.test(line));
  const whole = `${command.prefix.join(' ')} ${line}`;
  if (!tool || CHANGES_NOTHING.test(line) || CHANGES_NOTHING.test(whole)) return false;
  const place = [whole, ...surroundings].map(placeIn).find(Boolean);
  if (place) return place === 'production';
  const isInCurrentContext = USES_KUBECONFIG.test(command.program) && !OTHER_CLUSTER.test(whole);
  if (isInCurrentContext && placeIn(kubeContext()) === 'elsewhere') return false;
  return tool.unnamed === 'production' || (tool.unnamed === 'remote' && OTHER_HOST.test(whole));
}

/** The turn's last deploy to production. */
export function findDeploy(calls: ToolCall[], readKubeContext = currentKubeContext): Deploy | null {
  const ran = calls
    .filter(({ ending }) => ending !== 'denied')
    .map((call) => ({ ...call, commands: commandsIn(call.command ?? '') }));
  // The context is read now, so it says nothing of a turn that changed it.
  const hasSwitched = ran.some(({ commands }) => commands.some((one) => CHOOSES_PLACE.test(lineOf(one))));
  const kubeContext = (): string => (hasSwitched ? '' : readKubeContext());
  let deploy: Deploy | null = null;
  const chosenPlaces: string[] = [];
  for (const { tool, commands, at, ending } of ran) {
    if (deploy && /prodproof|start_verification/.test(tool)) deploy.isFollowedUp = true;
    const inThisCall: string[] = [];
    for (const [index, one] of commands.entries()) {
      // The exit code is the last command's. In `deploy && curl`, a failure does not show that the deploy failed.
      const hasFailed = ending === 'failed' && commands.slice(index, -1).every(({ isPiped }) => isPiped);
      if (!hasFailed && deploysToProduction(one, [...inThisCall, ...chosenPlaces], kubeContext))
        deploy = { at, isFollowedUp: false };
      if (deploy && /^(?:prodproof|main\.js)$/.test(one.program)) deploy.isFollowedUp = true;
      if (CHOOSES_PLACE.test(lineOf(one))) chosenPlaces.unshift(lineOf(one));
      // The folders high up in a path, as in ~/dev/shop, name no environment.
      if (one.program === 'cd') inThisCall.unshift(one.args[0]?.split('/').findLast(Boolean) ?? '');
      if (one.isPiped && /^(?:kustomize|helm|kubectl|envsubst)$/.test(one.program)) inThisCall.unshift(lineOf(one));
    }
  }
  return deploy;
}
