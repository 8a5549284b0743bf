import * as v from 'valibot'
import { startThread } from '../support/threads/thread.ts'
import { wholeNumber } from '../support/validate.ts'
import { loadFakeConfig } from './config.ts'
import type { FakeMethods } from './fake-worker.ts'
import { checkFake, type FakeOptions } from './options.ts'

export interface FakeDaemon extends AsyncDisposable {
  /** On a loopback port. */
  url: string
  close(): Promise<void>
}

/** Starts a fake of every provider's server. Its answers are marked, so a result from it never passes for a live one. */
export async function fakeDaemon(
  options: FakeOptions & { /** @default a free one */ port?: number },
): Promise<FakeDaemon> {
  const { port = 0, ...checked } = checkFake(options, { port: v.optional(wholeNumber(0, 65_535)) }, 'fakeDaemon()')
  const config = loadFakeConfig(checked, 'fakeDaemon()')
  const thread = startThread<FakeMethods>('fake-worker')
  try {
    const url = await thread.call('start', { config, port })
    // A daemon that nobody closes must not keep a test run alive.
    thread.holdProcess(false)
    return { url, close: thread.stop, [Symbol.asyncDispose]: thread.stop }
  } catch (error) {
    await thread.stop()
    throw error
  }
}
