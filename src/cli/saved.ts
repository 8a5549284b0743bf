// The commands that compare or merge saved results.

import * as v from 'valibot'
import { merge } from '../commands/merge.ts'
import { regressionFindings } from '../matchers/regression.ts'
import type { ReportFiles } from '../report/files.ts'
import { makeEntry } from '../result/entry.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { fail } from '../support/errors.ts'
import { count, plain } from '../support/text.ts'
import { validate } from '../support/validate.ts'
import { judgeLimit } from '../verdict/budgets/judge.ts'
import { DEFAULT_TOLERANCE, metricList, tolerance } from '../verdict/comparisons/rule.ts'
import { compareUnpaired } from '../verdict/comparisons/unpaired.ts'
import { readBudgetFlags } from './budget-flag.ts'
import { kebab } from './flags.ts'
import type { Flags } from './measuring.ts'
import { checkWritable, EXIT, hasFailedCalls, show } from './output.ts'
import { entriesIn } from './report.ts'

/** The same minimum as for the pairs of a live comparison. */
const FEWEST_RUNS = 10

const rule = v.object({ metrics: v.optional(metricList), tolerance: v.optional(tolerance, DEFAULT_TOLERANCE) })

function readResult(path: string): BenchmarkResult {
  const [first, second] = entriesIn(path, undefined)
  const result = first?.subject
  if (second || !result || !('samples' in result))
    return fail(`${plain(path)} does not hold exactly one result. Save one with: run --json FILE`)
  const { runs } = result.conditions
  if (runs < FEWEST_RUNS)
    fail(`${plain(path)} has ${count(runs, 'run')}, and a comparison needs ${FEWEST_RUNS}. Raise --runs.`)
  return result
}

export function compareSavedCommand(base: string, head: string | undefined, flags: Flags): number {
  const { json, markdown, csv, html, metrics, tolerance, inconclusive, lock, ...others } = flags
  const files = { json, markdown, csv, html }
  const [stray] = Object.keys(others)
  if (!head) return fail('compare takes two saved results, the base and then the head. To race, use --base and --head.')
  if (stray) fail(`Saved results are not measured again, so --${kebab(stray)} would change nothing. Leave it out.`)
  checkWritable(files)
  const comparison = compareUnpaired(
    [readResult(base), readResult(head)],
    validate(rule, { metrics, tolerance }, 'compare'),
  )
  const checks = regressionFindings(comparison, inconclusive === 'fail' ? 'fail' : 'pass')
  return show([makeEntry(comparison, checks)], files, comparison)
}

export function mergeCommand(paths: string[], { budget, ...files }: ReportFiles & { budget?: string[] }): number {
  const { limits } = readBudgetFlags(budget)
  checkWritable(files)
  const result = merge(paths)
  const code = show(
    [
      makeEntry(
        result,
        limits.map((limit) => judgeLimit(result, limit)),
      ),
    ],
    files,
    result,
  )
  return hasFailedCalls(result) && !budget ? EXIT.brokenBudget : code
}
