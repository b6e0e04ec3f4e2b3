// What the history says of this device.
import { readStored, writeStored } from './use-stored';

export const DEFAULT_NAME = matchMedia('(pointer: coarse)').matches ? 'Phone' : 'Laptop';

/** Two devices can have one name, so each also has an id. */
export function author() {
  const device = readStored('device-id') ?? crypto.randomUUID().slice(0, 8);
  writeStored('device-id', device);
  return { by: readStored('device') ?? DEFAULT_NAME, device };
}
