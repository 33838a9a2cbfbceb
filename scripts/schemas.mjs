// Writes the JSON Schemas in config/ from the ones that the code checks with. A test fails when they differ.
import { writeFileSync } from 'node:fs';
import { jsonSchemas } from '../dist/config/json-schemas.js';

for (const [name, schema] of Object.entries(jsonSchemas()))
  writeFileSync(`config/${name}`, `${JSON.stringify(schema, null, 2)}\n`);
