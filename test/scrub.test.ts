import { expect, test } from 'vitest';
import { shapeOf } from '../src/kit/scrub.js';

test.each([
  [
    '10.1.2.3 - ann [30/Dec/2026:04:52:18 +0000] "GET /pay?card=4000123412341234 HTTP/1.1" 500 512',
    '00.0.0.0 - x [00/Dec/0000:00:00:00 +0000] "GET /x?x=0000 HTTP/1.1" 500 000',
  ],
  ['{"status":503,"user":"zoë@example.org","tel":"555 123 4567"}', '{"status":503,"user":"x@x.x","x":"000 000 0000"}'],
  ['method=POST status=502 sid=q7Zt0Lm2Xv9', 'method=POST status=502 x=x'],
])('the shape of %s shows its format and none of its data', (line, shape) => expect(shapeOf(line)).toBe(shape));
