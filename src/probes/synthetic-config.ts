import { z } from 'zod';
import { duration, httpUrl, listOf, whole } from '../kit/values.js';

const MOST_URLS = 100;

export const syntheticSchema = z
  .strictObject({
    urls: listOf(httpUrl).refine((urls) => urls.length > 0 && urls.length <= MOST_URLS, `takes 1 to ${MOST_URLS} URLs`),
    after: duration().prefault('2m').describe('How long real traffic has first, from the moment of going live.'),
    perMinute: whole(1, 6000).prefault(120),
  })
  .describe('Tops a quiet service up with GETs. They are never counted as real.');

export type SyntheticConfig = z.output<typeof syntheticSchema>;
