import type { HttpHandler } from 'msw'
import * as v from 'valibot'
import { text } from '../support/validate.ts'
import { loadFakeConfig } from './config.ts'
import { createHandlers } from './handlers.ts'
import { checkFake, type FakeOptions } from './options.ts'

export interface HandlerOptions extends FakeOptions {
  /** Answer only at this address. @default any host */
  url?: string
}

/** The fake daemon for your own `setupServer`. It serves `fetch`, and so `observe()`; `benchmark()` needs `fakeDaemon()`. */
export function handlers(options: HandlerOptions): HttpHandler[] {
  const { url, ...checked } = checkFake(options, { url: v.optional(text) }, 'handlers()')
  return createHandlers(loadFakeConfig(checked, 'handlers()'), url)
}
