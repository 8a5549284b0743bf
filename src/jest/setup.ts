import type {} from '@jest/expect'
import { type InferenceBudgetMatchers, matchers } from '../matchers/index.ts'
// TypeScript merges the two augmentations of Jest's one interface only when that of `expect` comes first.
import type {} from '../matchers/standalone.ts'
import { chosenProgressPrinter } from '../report/progress.ts'
import { fail } from '../support/errors.ts'
import { asObject, asText, isObject, type JsonObject } from '../support/json.ts'
import { connectRunner, LIFTED_TIMEOUT_MS } from '../test-scope/bridge.ts'
import { FileScopes } from '../test-scope/file-scopes.ts'
import type { TestScope } from '../test-scope/scope.ts'
import { readSnapshotMode } from '../test-scope/update-mode.ts'
import { renewFetchTap, tapFetch } from '../transport/tap/fetch.ts'
import { relaunchJest } from './relaunch.ts'
import { putReport, SPOOL_VARIABLE } from './spool.ts'

declare module '@jest/expect' {
  interface Matchers<R> extends InferenceBudgetMatchers<R> {}
}

declare global {
  namespace jest {
    interface Matchers<R> extends InferenceBudgetMatchers<R> {}
  }
}

interface JestGlobals extends Record<'beforeEach' | 'afterEach' | 'afterAll', (hook: () => unknown) => void> {
  expect: { extend(added: object): void; getState(): JsonObject }
}

const DEFAULT_TIMEOUT_MS = 5000

function jestGlobals(): JestGlobals {
  const globals: Partial<JestGlobals> = globalThis as object
  if (globals.expect && globals.afterAll) return globals as JestGlobals
  try {
    // With `injectGlobals: false`, Jest provides this module even if it is not installed.
    return require('@jest/globals')
  } catch (error) {
    return fail(
      "'inference-budget/jest' belongs in Jest's setupFilesAfterEnv, where the test framework is ready.",
      error,
    )
  }
}

/**
 * jest-circus keeps its state on `globalThis` under a private symbol. Nothing else exposes the current timeout and the
 * retry number. If the state is not found, both use their defaults.
 */
function circusState(): JsonObject {
  const symbol = Object.getOwnPropertySymbols(globalThis).findLast(
    ({ description }) => description === 'JEST_STATE_SYMBOL',
  )
  return asObject(symbol && (globalThis as Record<symbol, unknown>)[symbol])
}

/** Jest's object for the running test. It distinguishes a retry from another test with the same name. */
function circusTest(expectState: JsonObject, name: string): JsonObject | undefined {
  const { currentTestIdentity } = expectState
  const test: unknown =
    typeof currentTestIdentity === 'function' ? currentTestIdentity() : circusState().currentlyRunningTest
  return isObject(test) && test.concurrent !== true && name.endsWith(String(test.name)) ? test : undefined
}

const { expect, beforeEach, afterEach, afterAll } = jestGlobals()
const file = String(expect.getState().testPath)
const scopes = new FileScopes(file, () => readSnapshotMode(expect.getState()))
let insideTest = false

function currentScope(): TestScope {
  const state = expect.getState()
  const concurrent: unknown =
    typeof state.currentConcurrentTestName === 'function' ? state.currentConcurrentTestName() : undefined
  // Jest leaves the last test's name in place while later beforeAll and afterAll hooks run.
  const running = insideTest || circusState().currentlyRunningTest
  const name = asText(concurrent) ?? (running ? asText(state.currentTestName) : null)
  if (!name) return scopes.ofFile
  const test = circusTest(state, name)
  const attempt = Number(test?.invocations ?? 1)
  const known = scopes.of(test ?? name)
  return known?.identity.attempt === attempt ? known : scopes.begin(name, test ?? name, attempt)
}

connectRunner({
  scope: currentScope,
  progressPrinter: chosenProgressPrinter,
  relaunch: relaunchJest,
  liftTimeout() {
    // This is what jest.setTimeout() sets, so a later call of that still wins.
    const host = globalThis as Record<symbol, unknown>
    const timeout = Symbol.for('TEST_TIMEOUT_SYMBOL')
    if (!host[timeout] && (circusState().testTimeout ?? DEFAULT_TIMEOUT_MS) === DEFAULT_TIMEOUT_MS)
      host[timeout] = LIFTED_TIMEOUT_MS
  },
})
expect.extend(matchers)
tapFetch()

beforeEach(() => {
  insideTest = true
  currentScope()
  renewFetchTap()
})

afterEach(async () => {
  const scope = currentScope()
  const remark = await scope.end()
  insideTest = false
  if (remark && !process.env[SPOOL_VARIABLE]) process.stderr.write(`inference-budget: ${remark}\n`)
  await scope.settleVerdicts()
})

function handOver(): void {
  const spool = process.env[SPOOL_VARIABLE]
  const entries = scopes.all.flatMap((scope) => scope.entries)
  if (spool) putReport(spool, file, { entries, used: scopes.used })
}

afterAll(async () => {
  await scopes.end()
  handOver()
  // The file's own afterAll hooks run after this one.
  scopes.ofFile.onReport = handOver
  await scopes.settleVerdicts().finally(handOver)
})
