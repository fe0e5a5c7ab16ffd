const COPY_AFTER_DELETES = 256;

/**
 * A map whose entries come and go with requests. V8 links each table that a `Map` outgrows to the next, so once one is
 * old, all that passes through stays until a full collection: the heap swells by 150 MB. A copy breaks that chain.
 */
export class BusyMap<K, V> {
  #map = new Map<K, V>();
  #deletes = 0;

  get size(): number {
    return this.#map.size;
  }

  get(key: K): V | undefined {
    return this.#map.get(key);
  }

  set(key: K, value: V): void {
    this.#map.set(key, value);
  }

  /** Deletes the entry, and returns its value. */
  take(key: K): V | undefined {
    const value = this.#map.get(key);
    if (this.#map.delete(key) && ++this.#deletes > COPY_AFTER_DELETES + this.#map.size) {
      this.#map = new Map(this.#map);
      this.#deletes = 0;
    }
    return value;
  }

  /** As they are now. */
  entries(): [K, V][] {
    return [...this.#map];
  }
}
