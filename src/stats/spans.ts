export type Span = [startMs: number, endMs: number]

/** The length of the union of the spans. */
export function coveredMs(spans: readonly Span[]): number {
  let total = 0
  let reached = -Infinity
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    total += Math.max(0, end - Math.max(start, reached))
    reached = Math.max(reached, end)
  }
  return total
}
