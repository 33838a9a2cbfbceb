// A number for each series of a scrape. A fleet has a million series, and as Maps they would take four times the memory.

/** Keys are stored plus one, so that this marks a free slot. */
const FREE = 0;
const FEWEST_SLOTS = 8;

/** A hash table with open addressing. Its keys are hashes already. */
export class Values {
  size = 0;
  #keys: Float64Array;
  #values: Float64Array;

  /** It takes at most `capacity` keys. */
  constructor(capacity: number) {
    const slots = 2 ** Math.ceil(Math.log2(Math.max(FEWEST_SLOTS, capacity * 1.5)));
    this.#keys = new Float64Array(slots);
    this.#values = new Float64Array(slots);
  }

  #slotOf(key: number): number {
    const mask = this.#keys.length - 1;
    let slot = key & mask;
    while (this.#keys[slot] !== FREE && this.#keys[slot] !== key + 1) slot = (slot + 1) & mask;
    return slot;
  }

  get(key: number): number | undefined {
    const slot = this.#slotOf(key);
    return this.#keys[slot] === FREE ? undefined : this.#values[slot];
  }

  set(key: number, value: number): this {
    const slot = this.#slotOf(key);
    if (this.#keys[slot] === FREE) this.size += 1;
    this.#keys[slot] = key + 1;
    this.#values[slot] = value;
    return this;
  }

  each(visit: (key: number, value: number) => void): void {
    for (let slot = 0; slot < this.#keys.length; slot += 1) {
      const stored = this.#keys[slot] ?? FREE;
      if (stored !== FREE) visit(stored - 1, this.#values[slot] ?? 0);
    }
  }

  get total(): number {
    return this.#values.reduce((sum, value) => sum + value, 0);
  }
}

/** Spreads every bit of a hash over all others, so that sums of hashes do not collide. */
export function mixed(hash: number): number {
  const spread = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  const again = Math.imul(spread ^ (spread >>> 13), 0xc2b2ae35);
  return again ^ (again >>> 16);
}

/** A key for a series that is spelled so. It has 52 bits, so the sum of two keys is one too. */
export function keyFor(spelling: string): number {
  let [high, low] = [1, 1];
  for (let position = 0; position < spelling.length; position += 1) {
    const code = spelling.charCodeAt(position);
    high = Math.imul(high ^ code, 0x01000193);
    low = Math.imul(low ^ code, 0x5bd1e995) ^ (low >>> 15);
  }
  return (mixed(high) >>> 12) * 2 ** 32 + (mixed(low) >>> 0);
}
