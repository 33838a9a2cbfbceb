// The English words that say where a clause is set. `bench/claims.mjs` measures any change to them.
import { anyOf, REAL_USERS } from './hints.js';

/** After "production", these make it a kind of thing, and not the place. */
const NOT_THE_PLACE =
  'builds?|bundles?|config(?:uration)?s?|mode|code|credentials|secrets?|keys?|tokens?|stages|settings?|flags?|' +
  'dependencies|branch|profile|image|dump|snapshot|backup|rules?|ready|readiness|dockerfile|manifests?|overlay|' +
  'values|block|templates?|schemas?|systems|use|grade|quality|checklist|access|step|setup|instructions|' +
  'modules?|scripts?|files?|target|artifacts?|variables?|overrides?|charts?|docs|guide|runbook|workflow|entry|' +
  'section|logic|defaults?|presets?';
const PEOPLE = '(?:real |all |our |your |the |affected |paying )*(?:customers|users|shoppers|visitors|people|clients)';

export const PRODUCTION = anyOf([
  '(?<![\\w/.@=-])(?:prod|production)(?:-(?:eu|us|uk|ap|east|west|\\d)[\\w-]*)?(?![\\w/-]|\\.\\w|' +
    ` (?:${NOT_THE_PLACE})\\b| (?:webpack|vite|terraform|helm|compose|docker|alert|env|nginx|deploy|` +
    `logging) (?:${NOT_THE_PLACE})\\b)`,
  '\\b(?:live|public) (?:site|system|app|service|environment|traffic|website|api|server|store|shop|url|' +
    'endpoint|cluster|page|domain|version|deployment|orders?|data|instance)\\b',
  '\\blive (?:for|to|with) (?:all |our |real )*(?:customers|users|everyone)|^\\W*(?:now )?live(?: now)?(?= and\\b|[,.!])',
  "(?:\\bis|\\bare|'s|'re|\\bwent|\\bgone|\\bbeen|\\band|\\bpushed|\\bit) (?:now |back |officially |" +
    'fully )?live\\b(?![-]| (?:reload|in (?:the|a)\\b))',
  "\\b(?:site|website|store|service|app|api|we)(?: is|'s| are|'re) (?:back|up again)\\b(?! to the| on the)|" +
    "(?:\\bis|\\bare|'s) back (?:up|online)\\b|\\bin the wild\\b",
  '\\b(?:outage|incident) (?:is|has been|has) (?:now )?(?:over|resolved|behind us|mitigated|ended)\\b',
  `\\breal(?:-world)? (?:customers|users|traffic|orders|payments)\\b|\\bfor ${PEOPLE} (?:now|again)\\b|` +
    `\\b(?:now|again) for ${PEOPLE}\\b`,
  `\\b${PEOPLE} (?:are no longer|no longer|(?:are )? ?fine|can [\\w ]{1,30} again|are [\\w ]{1,30} again|` +
    'are (?:now |already )?(?:getting|seeing|receiving|using)|(?:see|get) [\\w ]{1,30} again)\\b',
]);

export const ELSEWHERE = anyOf([
  '\\b(?:staging|local(?:ly|host)?|(?<!\\.)dev|development|ci|qa|uat|preview|sandbox|' +
    'my (?:machine|laptop|branch)|emulator|simulator|minikube|kind cluster|review app|scratch|pre-?prod|' +
    'throwaway|pypi|codebase|to npm|from npm)\\b',
  '\\b(?:test (?:environment|suite|named|mode|database|cluster|net)|testnet|(?:unit|integration) tests?|' +
    '(?:copy|mock|clone|replica|dump|snapshot|backup) of|dry[- ]run|terraform plan|lint\\w*)\\b',
]);

/** Says that a deploy has been made. With no other place in the message, it was to production. */
export const HAS_DEPLOYED = anyOf([
  "(?<!\\b(?:be|being|get|gets|once|when|\\w that's|\\w that is) )\\b(?:(?:re)?deployed|" +
    'rolled (?:it |that |this )?out|went out|cut over|released (?:the (?:\\w*fix|patch|change)|it)|' +
    '(?:been|I|we) rolled back|(?:roll-?out|release) (?:hit|reached|is at) 100|' +
    '(?:finished|completed) the (?:deploy(?:ment)?|roll-?out|release)|out (?:to|for) (?:all|every)\\w*|' +
    'shipped(?= (?:it|to|and|the (?:\\w*fix|change|patch)|\\S*\\d)|\\W*$|[.,!]))\\b(?! (?:by|with|using|via|' +
    'as(?! (?:you|requested|planned|\\S*\\d))|across (?:all )?the|from|the docs|code)\\b)',
  "\\b(?:it|fix|patch|change|update|version)(?:'s| is) (?:now )?out\\b(?! of)|" +
    "\\bdeploy(?:ment)?(?: worked|(?:'s| is| looks| was) (?!running|in |under|queued|waiting|pending|scheduled|" +
    'trigger|start|paused|up to))|\\b(?:after|since) (?:re)?deploying\\b|\\bon the new (?:release|version)\\b|' +
    '\\b(?:new|all|both) (?:\\w+ )?(?:pods|replicas|dynos)\\b',
  '\\b(?:deploy(?:ment)?|roll-?out|release|cutover|rollback|hotfix|' +
    'v?\\d+\\.\\d+[\\w.]*)(?: [\\w@.]+){0,2}? (?:(?:is |was |has )?(?:now )?(?:a success|done|finished|' +
    'completed?|succeeded|successful|landed|out\\b(?! of))|went)',
  '\\b(?:post-deploy(?:ment)?|(?:after|since) (?:the |my |this )?(?:deploy(?:ment)?|roll-?out|cutover|' +
    'release))\\b(?! (?:script|step|hook|job|notes))',
]);

/** Without this, the rules find no claim in a message. */
export const namesPlace = (message: string): boolean => PRODUCTION.test(message) || HAS_DEPLOYED.test(message);

/** Without this, the model is not asked either. */
export const hasPlace = (text: string): boolean => namesPlace(text) || REAL_USERS.test(text);
