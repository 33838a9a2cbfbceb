// The flags of `serve`. Its code is loaded only when it runs.
import { DEFAULT_OUT } from '../../store/layout.js';
import { collect, examples, type Registry } from './registry.js';

export function addServerCommand({ program, finish }: Registry): void {
  program
    .command('serve')
    .description('Verify releases for Argo Rollouts, Flagger and other callers, over HTTP')
    .requiredOption('--config <path>', 'a folder with a config for each service, or one config; repeatable', collect)
    .option('--listen <host:port>', 'where to listen; a port alone is on loopback', '127.0.0.1:8080')
    .option('--out <folder>', 'where records go, and runs wait for the next start', DEFAULT_OUT)
    .option('--max-runs <count>', 'refuse to start more runs at once than this', '250')
    .option('--after', "also run each config's after commands and webhook")
    .addHelpText(
      'after',
      `\nIt needs PRODPROOF_SERVER_TOKEN, which callers send as a bearer token.\n${examples(
        'prodproof serve --config services/',
        'prodproof serve --config /config --listen 0.0.0.0:8080 --out /records',
      )}`,
    )
    .action(async (flags) => finish((await import('../serve.js')).serveCommand(flags)));
}
