/** Tokens per second; `null` unless both numbers are positive. */
export function rate(tokens: number | null, ms: number | null): number | null {
  const perSecond = tokens && ms && tokens > 0 && ms > 0 ? (tokens * 1000) / ms : Number.NaN
  return Number.isFinite(perSecond) ? perSecond : null
}
