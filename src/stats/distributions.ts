/** The value that a standard normal variable exceeds with probability `alpha` (at most 0.5), to within 0.0005. */
export function normalQuantile(alpha: number): number {
  // Hastings' rational approximation.
  const t = Math.sqrt(-2 * Math.log(alpha))
  return t - (2.515517 + 0.802853 * t + 0.010328 * t * t) / (1 + 1.432788 * t + 0.189269 * t * t + 0.001308 * t ** 3)
}

/** The same quantile for Student's t, by Fisher's expansion. At the levels used here it is within 1% for `df` ≥ 4. */
export function studentQuantile(alpha: number, df: number): number {
  const z = normalQuantile(alpha)
  const terms = [
    (z ** 3 + z) / 4,
    (5 * z ** 5 + 16 * z ** 3 + 3 * z) / 96,
    (3 * z ** 7 + 19 * z ** 5 + 17 * z ** 3 - 15 * z) / 384,
    (79 * z ** 9 + 776 * z ** 7 + 1482 * z ** 5 - 1920 * z ** 3 - 945 * z) / 92160,
  ]
  return terms.reduce((t, term, i) => t + term / df ** (i + 1), z)
}

/** The chance of `heads` or more in `tosses` of a fair coin. */
export function coinTail(heads: number, tosses: number): number {
  let logTerm = -tosses * Math.LN2
  let tail = 0
  for (let k = tosses; k >= heads; k--) {
    tail += Math.exp(logTerm)
    logTerm += Math.log(k / (tosses - k + 1))
  }
  return tail
}
