// A run's name is that of its folder, and its id. Names sort by the second in which the runs began.
import { randomBytes } from 'node:crypto';

export function newRunName(service: string): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  return `${time}-${service.replace(/[^\w-]+/g, '_').slice(0, 40)}-${randomBytes(4).toString('hex')}`;
}

/** Such a name cannot lead out of the folder for records. */
export const isRunName = (text: string): boolean => /^\d{8}T\d{6}Z-[\w-]{0,40}-[0-9a-f]{8}$/.test(text);
