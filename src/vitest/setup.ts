import { AsyncLocalStorage } from 'node:async_hooks'
import { aroundAll, aroundEach, expect, vi } from 'vitest'
import { type InferenceBudgetMatchers, matchers } from '../matchers/index.ts'
import { chosenProgressPrinter } from '../report/progress.ts'
import { asObject } from '../support/json.ts'
import { connectRunner, LIFTED_TIMEOUT_MS } from '../test-scope/bridge.ts'
import { FileScopes } from '../test-scope/file-scopes.ts'
import type { TestScope } from '../test-scope/scope.ts'
import { readSnapshotMode } from '../test-scope/update-mode.ts'
import { renewFetchTap, tapFetch } from '../transport/tap/fetch.ts'
import type { Meta } from './meta.ts'
import { firstEnvironment, relaunchVitest } from './relaunch.ts'

declare module 'vitest' {
  interface Matchers extends InferenceBudgetMatchers {}
}

const DEFAULT_TIMEOUTS = { testTimeout: 5000, hookTimeout: 10_000 }

/** Vitest has no public way to read its configuration from inside a worker. */
const worker = () => asObject(asObject(globalThis).__vitest_worker__)

const scopes = new FileScopes(
  expect.getState().testPath ?? String(worker().filepath),
  () =>
    readSnapshotMode(expect.getState()) ??
    readSnapshotMode({
      snapshotState: { snapshotUpdateState: asObject(asObject(worker().config).snapshotOptions).updateSnapshot },
    }),
)
// The matcher's own `this.task` is wrong in concurrent tests and missing in hooks.
const running = new AsyncLocalStorage<TestScope>()

connectRunner({
  scope: () => running.getStore() ?? scopes.ofFile,
  progressPrinter: chosenProgressPrinter,
  relaunch: (file, test) => relaunchVitest(asObject(worker().config), file, test),
  liftTimeout() {
    const config = asObject(worker().config)
    for (const [timeout, usual] of Object.entries(DEFAULT_TIMEOUTS)) {
      if (config[timeout] === usual) vi.setConfig({ [timeout]: LIFTED_TIMEOUT_MS })
    }
  },
})
expect.extend(matchers)
tapFetch()
firstEnvironment()

function attach(meta: Meta, scope: TestScope): void {
  const { entries } = scope
  // A retry replaces what the attempt before it reported.
  if (entries.length > 0 || meta.inferenceBudget) meta.inferenceBudget = entries
}

aroundEach(async (runTest, { task }) => {
  const scope = scopes.begin(task.fullTestName, task, (task.result?.retryCount ?? 0) + 1)
  renewFetchTap()
  await running.run(scope, runTest)
  const remark = await scope.end()
  const timeout = task.result?.errors?.findLast(({ message }) => /timed out/.test(message))
  if (remark && timeout) timeout.message += `\n${remark}`
  await scope.settleVerdicts().finally(() => attach(task.meta, scope))
})

// biome-ignore lint/correctness/noEmptyPattern: Vitest reads this parameter's pattern to learn which fixtures to set up.
aroundAll(async (runSuite, {}, file) => {
  await runSuite()
  await scopes.end()
  await scopes.settleVerdicts().finally(() => attach(file.meta, scopes.ofFile))
  Object.assign(file.meta, { inferenceBudgetUsed: scopes.used } satisfies Meta)
})
