import { isLoadOption, type SweepResult } from '../../result/sweep.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../../result/types.ts'
import { describeShortTestPeriod } from '../../result/warnings/backlog.ts'
import { plain } from '../../support/text.ts'
import { type Limit, readBudget } from './budget.ts'
import type { Finding } from './finding.ts'
import { judgeLimit } from './judge.ts'

export function readBudgets(budget: unknown, caller: string): Limit[] {
  const all: unknown[] = Array.isArray(budget) && budget.length > 0 ? budget : [budget]
  return all.flatMap((one) => readBudget(one, `${caller}: budget`))
}

/** A step also fails if its warm-up failed, if it saturated the server, or if it tested a `rate` too briefly. */
export function judgeStep(option: string, result: BenchmarkResult, limits: Limit[]): Finding[] {
  const warning = result.warnings.find(({ code }) => code === 'failed-warm-up' || code === 'saturated')
  const doubt = warning?.message ?? (option === 'rate' && describeShortTestPeriod(result))
  const findings = limits.map((limit) => judgeLimit(result, limit))
  return doubt ? [{ state: 'fail', text: `the load is not met. ${plain(doubt)}` }, ...findings] : findings
}

export const isStepMet = (option: string, result: BenchmarkResult, limits: Limit[]): boolean =>
  judgeStep(option, result, limits).every(({ state }) => state === 'pass')

export function summariseSweep(
  { name, option, limits }: { name?: string; option: string; limits: Limit[] | null },
  values: SweepResult['values'],
  results: BenchmarkResult[],
): SweepResult {
  const withinBudget = limits && results.map((result) => isStepMet(option, result, limits))
  const lowestMiss = Math.min(...values.filter((_, i) => !withinBudget?.[i]).map(Number))
  const met = isLoadOption(option) ? values.map(Number).filter((load) => load < lowestMiss) : []
  const highestLoad = met.length > 0 ? Math.max(...met) : null
  return { formatVersion: RESULT_VERSION, name: name ?? null, option, values, results, withinBudget, highestLoad }
}
