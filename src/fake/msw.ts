import { type HttpHandler, http } from 'msw'
import * as v from 'valibot'
import { now } from '../support/clock.ts'
import { text } from '../support/validate.ts'
import { loadFakeConfig } from './config.ts'
import { checkFake, type FakeOptions } from './options.ts'
import { createRoutes } from './routes.ts'

export interface HandlerOptions extends FakeOptions {
  /** Answer only at this address. @default any host */
  url?: string
}

/** The fake daemon for your own `setupServer`. It serves `fetch`, and so `observe()`; `benchmark()` needs `fakeDaemon()`. */
export function handlers(options: HandlerOptions): HttpHandler[] {
  const { url, ...checked } = checkFake(options, { url: v.optional(text) }, 'handlers()')
  return createRoutes(loadFakeConfig(checked, 'handlers()'), url).map(({ method, pattern, answer }) =>
    http[method](pattern, ({ request }) => answer(request, now())),
  )
}
