// Quick looks that spare most turns the loading of the rules. Each lets through all that its rules could find.

/** Every way of naming production, or a deploy, has one of these. */
export const mayClaim = (message: string): boolean =>
  /prod|\blive|public|deploy|\broll|releas|\bshipped|cut ?over|hotfix|outage|incident|wild|\breal\b|\bback\b|again|customers|users|shoppers|visitors|people|clients|pods|replicas|dynos|\bout\b|version|\d\.\d/i.test(
    message,
  );

/** Every deploy has one of these, in its program or its subcommand. */
export const mayDeploy = (command: string | string[]): boolean =>
  /deploy|roll|ship|releas|promote|apply|\bup\b|restart|reload|update|replace|sync|push|kubectl|\boc\b|helm|nomad|vercel|\bvc\b|ansible|terra|tofu|pulumi|skaffold/.test(
    String(command),
  );
