import { z } from 'zod';
import { documentSchema } from '../core/document.js';
import { configSchema } from './schema.js';
import { vendorsOf } from './vendors.js';

/** Wherever the config takes a list, it takes a single item too. */
export const configJsonSchema = (): object =>
  z.toJSONSchema(configSchema, {
    io: 'input',
    override({ jsonSchema }) {
      if (jsonSchema.type !== 'array' || typeof jsonSchema.items !== 'object' || Array.isArray(jsonSchema.items))
        return;
      jsonSchema.anyOf = [{ type: 'array', items: jsonSchema.items }, jsonSchema.items];
      delete jsonSchema.type;
      delete jsonSchema.items;
    },
  });

/** The files in config/, by name. The document's is open, since later versions may add fields. */
export const jsonSchemas = (): Record<string, object> => ({
  'prodproof.schema.json': { title: 'prodproof config', ...configJsonSchema() },
  'document.schema.json': {
    title: 'prodproof evidence record or gap report',
    ...z.toJSONSchema(documentSchema, { io: 'input' }),
  },
  ...Object.fromEntries(
    vendorsOf('tracker')
      .flatMap((vendor) => Object.entries(vendor.jsonSchemas ?? {}))
      .map(([name, { title, schema }]) => [name, { title, ...z.toJSONSchema(schema, { io: 'input' }) }]),
  ),
});
