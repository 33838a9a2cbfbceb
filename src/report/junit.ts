// One test case for each criterion. A gap is an <error>, so that it is never green.
import junit, { type Builder } from 'junit-report-builder';
import type { ProofDocument } from '../core/document.js';
import { comparisonText } from './comparison/text.js';
import { plain } from './plain.js';
import { unpainted } from './style.js';
import { secondsOf, windowOf } from './verdict.js';

export function renderJunit(documents: ProofDocument[]): string {
  // Its types describe an ES module, but it is CommonJS, and its export is the builder itself.
  const builder = (junit as unknown as Builder).newBuilder();
  for (const document of documents) {
    const suite = builder
      .testSuite()
      .name(plain(`prodproof: ${document.release} in ${document.env}`))
      .timestamp(new Date(document.ran_at))
      .time(secondsOf(document))
      .property('window', windowOf(document));
    if (document.interrupted) suite.property('interrupted', plain(document.interrupted));
    for (const { id, status, required, reason, summary, next, reproduce, notes = [] } of document.criteria) {
      const testCase = suite
        .testCase()
        .className(plain(`prodproof.${document.service}`))
        .name(plain(id));
      const table = id === 'errors' ? comparisonText(document, unpainted) : [];
      // The builder escapes only the first end of a CDATA section.
      const text = [
        summary,
        ...notes,
        ...(next ? [`Next: ${next}`, `Reproduce: ${reproduce}`] : []),
        ...(table.length > 0 ? ['', ...table] : []),
      ]
        .map(plain)
        .join('\n')
        .replaceAll(']]>', ']] >');
      if (status === 'pass') testCase.standardOutput(text);
      else if (!required || !next) testCase.skipped().standardOutput(text);
      else if (status === 'fail') testCase.failure(plain(summary), reason).stacktrace(text);
      else testCase.error(plain(summary), reason, text);
    }
  }
  return `${builder.build()}\n`;
}
