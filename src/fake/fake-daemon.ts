import * as v from 'valibot'
import { startThread } from '../support/threads/thread.ts'
import { wholeNumber } from '../support/validate.ts'
import { loadFakeConfig } from './config.ts'
import type { FakeMethods } from './fake-worker.ts'
import { checkFake, type FakeOptions } from './options.ts'

/** A running fake daemon. Close it when the test ends, or declare it with `await using`. */
export interface FakeDaemon extends AsyncDisposable {
  /** The daemon's address on a loopback port, such as `http://127.0.0.1:41234`. */
  url: string
  /** Stops the daemon and frees its port. */
  close(): Promise<void>
}

/**
 * Starts a local server that imitates every supported provider. Its responses carry a marker, so a result from it is
 * never mistaken for a live measurement.
 *
 * @example
 * const daemon = await fakeDaemon({ profile: { tokPerSec: 50, ttftMs: 200 } })
 * const result = await benchmark({ url: daemon.url, model: 'demo', prompt: 'Why is the sky blue?' })
 * await daemon.close()
 */
export async function fakeDaemon(
  options: FakeOptions & { /** The port to listen on. @default any free port */ port?: number },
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
