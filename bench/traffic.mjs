// Seeded, simulated traffic.

/** xorshift128, so that every run of the benchmark sees the same traffic. */
export function seeded(seed) {
  let [x, y, z, w] = [seed, 362_436_069, 521_288_629, 88_675_123];
  return () => {
    const t = x ^ (x << 11);
    [x, y, z, w] = [y, z, w, w ^ (w >>> 19) ^ t ^ (t >>> 8)];
    return (w >>> 0) / 2 ** 32;
  };
}

/** Tells of each next request whether it fails. Errors come in bursts whose mean length is `burst`. */
export function errorsAt(rate, burst, random) {
  const goOn = burst === 1 ? rate : 1 - 1 / burst;
  const begin = (rate * (1 - goOn)) / (1 - rate);
  let failing = random() < rate;
  return () => {
    const now = failing;
    failing = random() < (failing ? goOn : begin);
    return now;
  };
}
