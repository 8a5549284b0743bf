// The library and a runner's set-up file may be different copies (ESM and CommonJS), so they meet on the global object.

import type { ProgressListener } from '../result/progress.ts'
import { shared } from '../support/shared.ts'
import type { Relaunch } from './relaunch.ts'
import type { TestScope } from './scope.ts'

interface Bridge {
  /** The test whose code is running, or its file outside any test. */
  scope(): TestScope | undefined
  /** Lifts the runner's default timeout for the file being loaded. */
  liftTimeout(): void
  /** Shows a measurement's progress under this title, if the run wants any shown. */
  progressPrinter(title: string): ProgressListener | undefined
  /** `test` is `null` outside any test. */
  relaunch(file: string, test: string | null): Relaunch
}

interface Shared {
  bridge?: Bridge
  libraryLoaded?: boolean
}

const state = () => shared<Shared>('runner', () => ({}))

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
 * A runner fixes a test's timeout when the test is declared, before it can know that the test will measure. Imports run
 * earlier than that, so the files that load the library get a long timeout, and all others keep theirs.
 */
export function announceLibrary(): void {
  state().libraryLoaded = true
  state().bridge?.liftTimeout()
}

/** Long enough for a comparison that first waits its turn; each call has a timeout of its own. */
export const LIFTED_TIMEOUT_MS = 15 * 60_000
