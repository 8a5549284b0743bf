/** Milliseconds, rounded to whole microseconds. */
export const toMicros = (ms: number): number => Math.round(ms * 1000) / 1000
