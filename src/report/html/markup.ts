// HTML in which every value is text, unless it was itself made here.
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Part = Markup | string | number | false | null | undefined | Part[];

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(sourceOf).join('');
  return part === false || part == null
    ? ''
    : String(part).replace(/[&<>"']|#(?=#)|:(?=:)|[^\P{Cc}\n\t]/gu, (char) => `&#${char.charCodeAt(0)};`);
}

export const html = (strings: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(strings.map((text, index) => text + sourceOf(parts[index])).join(''));
