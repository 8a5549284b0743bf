/** Milliseconds, rounded to whole microseconds. */
export const roundMs = (ms: number): number => Math.round(ms * 1000) / 1000
