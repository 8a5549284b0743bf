// The library and a runner's set-up file may be different copies (ESM and CommonJS), so their state is on `globalThis`.

import type { ProgressListener } from '../result/progress.ts'
import { shared } from '../support/shared.ts'
import type { Relaunch } from './relaunch.ts'
import type { TestScope } from './scope.ts'

interface Bridge {
  /** The scope of the running test, or the file's scope outside any test. */
  scope(): TestScope | undefined
  /** Raises the runner's default timeout for the file being loaded. */
  liftTimeout(): void
  /** Returns a listener that prints a measurement's progress, or `undefined` if progress is turned off. */
  progressPrinter(title: string): ProgressListener | undefined
  /** `test` is `null` outside any test. */
  relaunch(file: string, test: string | null): Relaunch
}

interface RunnerState {
  bridge?: Bridge
  libraryLoaded?: boolean
}

const state = () => shared<RunnerState>('runner', () => ({}))

export const currentScope = (): TestScope | undefined => state().bridge?.scope()

export const currentProgressPrinter = (title: string): ProgressListener | undefined =>
  state().bridge?.progressPrinter(title)

export const describeRelaunch = ({ identity: { file, test } }: TestScope): Relaunch | undefined =>
  file ? state().bridge?.relaunch(file, test) : undefined

export function connectRunner(bridge: Bridge): void {
  state().bridge = bridge
  if (state().libraryLoaded) bridge.liftTimeout()
}

/**
 * Called when the library is imported. A runner fixes a test's timeout when the test is declared, so the import is the
 * last chance to raise it. Files that do not import the library keep their timeout.
 */
export function announceLibrary(): void {
  state().libraryLoaded = true
  state().bridge?.liftTimeout()
}

/** Long enough for a comparison that must first wait for a lock. Each call has its own timeout. */
export const LIFTED_TIMEOUT_MS = 15 * 60_000
