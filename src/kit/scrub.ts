// Takes users' data and credentials out of text that came from outside.

/** Words that tell one log format from another, and say nothing about a person. */
const FORMAT_WORDS = new Set(
  `get head post put patch delete options connect http https h2 grpc mozilla curl
  trace debug info notice warn warning error fatal
  jan feb mar apr may jun jul aug sep oct nov dec utc gmt
  time timestamp ts date level msg message at method path uri url route status code request req response res
  duration latency elapsed ms bytes size host remote addr ip client user agent referer upstream service id`.split(
    /\s+/,
  ),
);
const SHAPED_CHARS = 200;
/** A status is known by its place, since three digits may as well be part of a phone number. */
const PART_OF_LINE =
  /(?<kept>HTTP\/\d(?:\.\d)?|(?<=(?:HTTP\/\d(?:\.\d)?"?|status(?:_?code)?"?[=:]"?) ?)[1-5]\d\d\b)|\d+|[^\s!-@[-`{-~]+/gi;

/** A line with `x` for its words and `0` for its digits, as in `0.0.0.0 [00/Jan/0000] "GET /x?x=0 HTTP/1.1" 500`. */
export function shapeOf(line: string): string {
  const shape = line.slice(0, 10 * SHAPED_CHARS).replace(PART_OF_LINE, (part, kept?: string) => {
    if (kept || FORMAT_WORDS.has(part.toLowerCase())) return part;
    return /^\d/.test(part) ? '0'.repeat(Math.min(part.length, 4)) : 'x';
  });
  return shape.replace(/x[x0]+/g, 'x').slice(0, SHAPED_CHARS);
}
