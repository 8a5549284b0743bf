import { fail } from '../support/errors.ts'
import { asObject, type JsonObject } from '../support/json.ts'
import { quote } from '../support/text.ts'
import { type Limit, readBudget } from '../verdict/budgets/budget.ts'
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

/** Parses and validates every --budget flag, before anything is measured. */
export function readBudgetFlags(flags: string[] | undefined): { budget: JsonObject[] | undefined; limits: Limit[] } {
  const budget = flags?.map(budgetPart)
  return { budget, limits: budget?.flatMap((part) => readBudget(part, '--budget')) ?? [] }
}
