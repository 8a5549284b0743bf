// Helpers for the matchers that keep a file.

import { basename, dirname, join } from 'node:path'
import type { BenchmarkResult } from '../result/types.ts'
import { asResult } from '../store/given.ts'
import { fail } from '../support/errors.ts'
import { refuseExtra } from '../support/validate.ts'
import { isBaseProcess } from '../test-scope/base-role.ts'
import { currentScope } from '../test-scope/bridge.ts'
import { readSnapshotMode, updateMode } from '../test-scope/update-mode.ts'
import type { Finding } from '../verdict/budgets/finding.ts'
import { conclude, type MatcherContext, type MatcherOutcome, waive } from './define.ts'

/** Finds the file, by default in `folder` beside the test, and the name of the entry in it. */
export function locateEntry(
  matcher: string,
  folder: string,
  result: BenchmarkResult,
  given: { file?: string; name?: string },
): { path: string; name: string } {
  const scope = currentScope()
  const testFile = scope?.identity.file
  const path = given.file ?? (testFile && join(dirname(testFile), folder, `${basename(testFile)}.json`))
  const name = given.name ?? scope?.nextName(folder, result.name) ?? result.name ?? result.conditions.model
  if (name) scope?.markUsed(path, name)
  if (path && name) return { path, name }
  return fail(
    `${matcher}: pass "file" and "name". They come from the test only under the Vitest plugin or the Jest set-up file.`,
  )
}

export const readUpdateMode = (context: MatcherContext, mayAppend: boolean) =>
  updateMode(currentScope()?.identity.updateMode() ?? readSnapshotMode(context), mayAppend)

export const defineStored = <Options>(
  name: string,
  find: (context: MatcherContext, result: BenchmarkResult, options?: Options) => Promise<Finding[]>,
) =>
  function (this: MatcherContext, received: unknown, ...args: [options?: Options]): Promise<MatcherOutcome> {
    const judge = async () => {
      if (isBaseProcess()) return waive(this)
      const result = asResult(received, name)
      refuseExtra(name, 1, args)
      if (this.isNot) fail(`${name} cannot be used with .not, as a snapshot cannot.`)
      return conclude(this, name, result, await find(this, result, ...args))
    }
    return currentScope()?.awaitVerdict(name, judge()) ?? judge()
  }
