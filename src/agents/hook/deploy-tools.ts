// The commands that deploy. Each pattern is tried on the program and its arguments, joined by spaces.

export interface DeployTool {
  command: RegExp;
  /** Where it deploys if the command names no environment. `remote` is production only on another host. */
  unnamed: 'production' | 'remote' | 'elsewhere';
}

/** Flags may stand between a program and its subcommand. */
const FLAGS = '(?: -\\S+(?: [^-\\s]\\S*)?){0,12}';
const SCRIPT = '(?:deploy|redeploy|rollout|ship)(?:[:_.-]\\S*)?';

const tool = (unnamed: DeployTool['unnamed'], program: string, subcommand?: string): DeployTool => ({
  unnamed,
  command: new RegExp(`^(?:${program})${subcommand ? `${FLAGS} (?:${subcommand})` : ''}(?: |$)`),
});

export const DEPLOY_TOOLS: DeployTool[] = [
  tool(
    'production',
    'kubectl|oc',
    'apply(?! view-)|replace|set (?:image|env)|rollout (?:restart|undo)|patch deploy\\S*',
  ),
  tool('production', 'kubectl', 'argo rollouts (?:promote|set image|undo|restart)'),
  tool('production', 'helm', 'upgrade|install|rollback'),
  tool('production', 'helmfile', 'apply|sync'),
  tool('production', 'argocd', 'app (?:sync|rollback)'),
  tool('production', 'nomad', '(?:job )?run'),
  tool('production', 'docker', 'stack deploy|service update'),
  tool('production', 'fly|flyctl|kamal|eb|wrangler|firebase', '(?:re)?deploy|rollback'),
  tool('production', 'railway', 'up|redeploy'),
  tool('production', 'heroku', 'container:release|pipelines:promote|(?:releases:)?rollback'),
  tool('production', 'git', `push${FLAGS} (?:heroku|dokku|prod|production)(?:-\\S+)?`),
  tool('production', 'gcloud', '(?:beta )?(?:(?:run|app|functions) deploy|run services (?:replace|update\\S*))'),
  tool('production', 'aws', 'ecs update-service|lambda update-function-code|deploy create-deployment'),
  tool('production', 'az', '(?:webapp|containerapp|functionapp) (?:up|deploy)|containerapp update'),
  tool('production', 'npm|pnpm|yarn|bun|make|just|task|rake', `(?:\\w+=\\S* )*(?:run )?${SCRIPT}`),
  tool('production', `${SCRIPT}|\\S+[_-]deploy\\.\\w+`),
  tool('remote', `docker${FLAGS} compose|docker-compose|podman-compose`, 'up|restart'),
  tool('remote', 'pm2|systemctl', 'reload|restart'),
  tool('elsewhere', 'vercel|vc', '(?:deploy|--prod|--target)\\S*'),
  tool('production', 'vercel|vc', 'promote|rollback'),
  tool('elsewhere', 'netlify|serverless|sls|sst|cdk|sam|copilot|dep|mina', '(?:svc )?deploy'),
  tool('elsewhere', 'cap', '\\S+ deploy(?::rollback)?'),
  tool('elsewhere', 'terraform|tofu|terragrunt|pulumi|skaffold', 'apply|up|run'),
  tool('elsewhere', 'npm|pnpm|yarn|bun|make|just|task', '(?:run )?(?:(?:release|promote)\\S*|\\S+[:_-]deploy)'),
  tool('elsewhere', 'ansible-playbook'),
  tool('elsewhere', 'gh', 'workflow run \\S*(?:deploy|release)\\S*'),
];

/** A command with one of these changes no running service. */
export const CHANGES_NOTHING =
  /(?:^| )(?:--dry-?run(?!=(?:none|false))|--(?:help|check|syntax-check|list-\w+|build-only|local|preview-only|no-execute-changeset|no-promote|no-traffic)(?: |=|$)|-h(?: |$)|DRY_?RUN=(?!0|false))|^(?:make|just) (?:\S+ )*-n(?: |$)|deploy[:_-](?:check|status|logs?|diff|plan|dry|docs|lint|validate|verify)|deploy\S* (?:status|logs?|diff|plan|help|list)(?: |$)/;
