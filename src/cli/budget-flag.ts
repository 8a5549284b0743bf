import { fail } from '../support/errors.ts'
import { asObject, deepMerge, type JsonObject } from '../support/json.ts'
import { quote } from '../support/text.ts'
import { type Limit, readBudget } from '../verdict/budget.ts'
import { json, number } from './flags.ts'

export const BUDGET_HELP = "a limit such as 'ttftMs.p95<=400', or a budget as JSON or @file; repeatable"

function budgetPart(text: string): JsonObject {
  if (/^\s*[{@]/.test(text)) return asObject(json(text.trim()))
  const [, metric, stat, sign, limit] = /^\s*(\w+)(?:\.(\w+))?\s*([<>])=\s*(\S.*?)\s*$/.exec(text) ?? []
  if (!metric || !limit || (!stat && metric !== 'errorRate')) {
    return fail(
      `--budget: cannot read ${quote(text)}. Write metric.stat<=limit or metric.stat>=limit, in quotes: 'tokPerSec.median>=40'.`,
    )
  }
  const range = { [sign === '<' ? 'max' : 'min']: number(limit) }
  return { [metric]: stat ? { [stat]: range } : range }
}

/** The same limits as one budget. Of two on one end of a statistic, it has the tighter. */
function combine(limits: Limit[]): JsonObject {
  const loosestFirst = limits.toSorted((a, b) =>
    a.side === b.side ? (a.side === 'max' ? 1 : -1) * (b.value - a.value) : a.side.localeCompare(b.side),
  )
  return loosestFirst
    .map(({ metric, stat, side, value }) => {
      // A bare number above 1 would be refused as a share.
      const range = { [side]: stat === 'spread' ? `${value * 100}%` : value }
      return { [metric]: stat ? { [stat]: range } : range }
    })
    .reduce(deepMerge, {})
}

/** Every limit of every flag, checked before anything is measured. */
export function readBudgetFlags(flags: string[] | undefined): { budget: JsonObject | undefined; limits: Limit[] } {
  const limits = flags?.flatMap((flag) => readBudget(budgetPart(flag), '--budget')) ?? []
  return { budget: flags && combine(limits), limits }
}
