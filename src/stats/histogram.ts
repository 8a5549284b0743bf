interface Bin {
  from: number
  to: number
  n: number
}

/** Equal bins from `min` to `max`; one bin when all values are the same. */
export function histogram(values: Iterable<number>, min: number, max: number, size: number): Bin[] {
  const width = (max - min) / size
  const bins = Array.from({ length: width > 0 ? size : 1 }, (_, i) => ({
    from: min + i * width,
    to: min + (i + 1) * width,
    n: 0,
  }))
  for (const value of values) {
    const bin = bins[Math.min(bins.length - 1, Math.floor((value - min) / (width || 1)))]
    if (bin) bin.n++
  }
  return bins
}
