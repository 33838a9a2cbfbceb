/** A map that keeps only the entries that were set last. */
export class Latest<Value> extends Map<string, Value> {
  #most: number;

  constructor(most: number) {
    super();
    this.#most = most;
  }

  override set(key: string, value: Value): this {
    super.set(key, value);
    const [oldest = key] = this.keys();
    if (this.size > this.#most) this.delete(oldest);
    return this;
  }
}
