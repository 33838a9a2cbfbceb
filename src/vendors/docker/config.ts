import { z } from 'zod';
import { listOf, text } from '../../kit/values.js';

export const dockerSchema = z
  .strictObject({
    name: text.optional().describe('A container, its numbered replicas, or a Compose or Swarm service.'),
    label: listOf(text).optional().describe('key=value, or a list that must all match.'),
    compose: text.optional().describe('A Compose project.'),
    service: text.optional().describe('A service of that project.'),
    context: text.optional().describe('A Docker context, in place of DOCKER_HOST and the current one.'),
  })
  .refine(
    ({ name, label, compose }) => Boolean(name ?? label?.[0] ?? compose),
    'needs a name, a label or a compose project',
  );

export type DockerConfig = z.output<typeof dockerSchema>;
