import { plain } from '../support/text.ts'
import type { BenchmarkResult } from './types.ts'

/** The result of `sweep()` or `capacity()`. */
export interface SweepResult {
  /** The version of this object's format. */
  formatVersion: number
  /** The `name` option. */
  name: string | null
  /** The name of the option that was varied. */
  option: string
  /** The option's values. Prompts and bodies are numbered instead, so that no report contains their text. */
  values: (string | number | null)[]
  /** One result for each value. */
  results: BenchmarkResult[]
  /** Whether each value met the budget; `null` without a budget. */
  withinBudget: boolean[] | null
  /** The highest `concurrency` or `rate` that meets the budget, as all lower ones do; `null` when none does. */
  highestLoad: number | null
}

export const isLoadOption = (option: string): boolean => option === 'concurrency' || option === 'rate'

export const valueLabel = ({ option, values }: Pick<SweepResult, 'option' | 'values'>, index: number): string =>
  plain(`${option} ${values[index]}`)
