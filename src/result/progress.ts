/** How far a measurement has got. */
export interface Progress {
  /** `'waiting'` means that another measurement is using the same server. */
  phase: 'waiting' | 'warm-up' | 'measuring'
  /** Completed runs, or pairs in a comparison. */
  done: number
  /** The planned number of runs. For a comparison it is the most pairs, and it may stop earlier. */
  total: number
  /** An estimate from the speed so far; `null` at first. */
  remainingMs: number | null
}

export type ProgressListener = (progress: Progress) => void
