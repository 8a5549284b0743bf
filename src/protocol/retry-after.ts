/** The wait in milliseconds that a response's Retry-After headers ask for. `nowMs` is a Unix time. */
export function readRetryAfter(headers: Record<string, string>, nowMs: number): number | undefined {
  const asked = headers['retry-after']?.trim() ?? ''
  const ofUsual = /^[\d.]+$/.test(asked) ? 1000 * Number(asked) : Date.parse(asked) - nowMs
  const waitMs = Number(headers['retry-after-ms'] || Number.NaN) || ofUsual
  return Number.isFinite(waitMs) ? Math.max(0, waitMs) : undefined
}
