import * as v from 'valibot'
import { functionEntries } from '../app/plan.ts'
import { diffCallSnapshots } from '../commands/diff/diff.ts'
import { markdownDiff, terminalDiff } from '../report/diff.ts'
import { detectScreen } from '../report/terminal/layout.ts'
import { writeText } from '../store/files/write-file.ts'
import { fraction } from '../support/quantities.ts'
import { validate, wholeNumber } from '../support/validate.ts'
import { checkPath, EXIT, print } from './output.ts'

interface DiffFlags {
  markdown?: string
  perMonth?: unknown
  failAbove?: unknown
  prices?: unknown
}

export async function diffCommand(ref: string, flags: DiffFlags): Promise<number> {
  const options = {
    perMonth: validate(v.optional(wholeNumber(1)), flags.perMonth, '--per-month'),
    failAbove: validate(v.optional(fraction), flags.failAbove, '--fail-above'),
    prices: validate(functionEntries.prices, flags.prices, '--prices'),
  }
  checkPath('--markdown', flags.markdown)
  const diff = await diffCallSnapshots(process.cwd(), ref, options)
  print(terminalDiff(diff, detectScreen(process.stdout)))
  if (flags.markdown) writeText(flags.markdown, markdownDiff(diff))
  return diff.tests.some(({ isOverLimit }) => isOverLimit) ? EXIT.brokenBudget : EXIT.ok
}
