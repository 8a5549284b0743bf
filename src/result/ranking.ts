import type { ComparedMetric } from './metrics/metrics.ts'
import type { SweepResult } from './sweep.ts'
import type { BenchmarkResult } from './types.ts'

/** In the order of a ranking's rows. */
export const STANDINGS = ['leader', 'tied', 'undecided', 'behind', 'over-budget', 'unmeasured', 'failed'] as const

/** One variant of a ranking. */
export interface RankingRow {
  /** Its key in `variants`. */
  name: string
  /** Its measurements, which the budget matchers accept. */
  result: BenchmarkResult
  /** Its median of the metric that it is ranked by. */
  value: number | null
  /** Its value ÷ the leader's in the typical round; `null` if it has none, or the leader's is 0. */
  ratio: number | null
  /** The confidence interval of `ratio`; `null` with too few rounds. */
  interval: [low: number, high: number] | null
  /** `'tied'` is within the tolerance of the leader. `'undecided'` needs more rounds to be tied or behind. */
  standing: (typeof STANDINGS)[number]
  /** Why it is over budget, unmeasured or failed, or why it is behind although its typical call is not. */
  reason: string | null
}

/** The result of `rank()`. */
export interface Ranking {
  /** The version of this object's format. */
  formatVersion: number
  /** The `name` option. */
  name: string | null
  /** The metric that the variants are ranked by. */
  by: ComparedMetric
  /** The largest difference that counts as a tie. */
  tolerance: number
  /** How many times each variant was measured. */
  rounds: number
  /** The variants in order: the leader first, and those that broke the budget or failed last. */
  rows: RankingRow[]
  /** The leader, and every variant that cannot be told from it. Empty if there is too little data to say. */
  best: string[]
}

/** The result of `rank()` with `vary`. */
export interface RankingSweep extends Pick<SweepResult, 'formatVersion' | 'name' | 'option' | 'values'> {
  /** One ranking for each value. */
  rankings: Ranking[]
  /** The variants that are among the best at every value. */
  best: string[]
}

export type Ranked = Ranking | RankingSweep

export const listRankings = (ranked: Ranked): Ranking[] => ('rankings' in ranked ? ranked.rankings : [ranked])

/** What a ranking's recording stores, so that it can be reported without the options that made it. */
export interface RankingRule extends Partial<Pick<SweepResult, 'option' | 'values'>> {
  /** The variants' names, in the order of their results. */
  names: string[]
  by?: ComparedMetric
  tolerance: number
  /** The number of rounds, if it was fixed in advance. */
  runs?: number
}
