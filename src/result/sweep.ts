import { plain } from '../support/text.ts'
import type { BenchmarkResult } from './types.ts'

export interface SweepResult {
  formatVersion: number
  name: string | null
  option: string
  /** The values. Prompts and bodies are numbered instead, so that no report holds their text. */
  values: (string | number | null)[]
  /** One for each value. */
  results: BenchmarkResult[]
  /** For each value; `null` without a budget. */
  withinBudget: boolean[] | null
  /** The highest `concurrency` or `rate` that meets the budget, as all lower ones do; `null` when none does. */
  highestLoad: number | null
}

export const isLoadOption = (option: string): boolean => option === 'concurrency' || option === 'rate'

export const valueLabel = ({ option, values }: SweepResult, index: number): string =>
  plain(`${option} ${values[index]}`)
