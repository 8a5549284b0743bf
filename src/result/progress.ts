export interface Progress {
  /** `waiting` is for another measurement of the same server to end. */
  phase: 'waiting' | 'warm-up' | 'measuring'
  /** Runs, or pairs in a comparison. */
  done: number
  /** For a comparison, the most that it may take. */
  total: number
  /** From the pace so far; `null` until there is one. */
  remainingMs: number | null
}

export type ProgressListener = (progress: Progress) => void
