import { type HttpHandler, http } from 'msw'
import * as v from 'valibot'
import { now } from '../support/clock.ts'
import { text } from '../support/validate.ts'
import { loadFakeConfig } from './config.ts'
import { checkFake, type FakeOptions } from './options.ts'
import { createRoutes } from './routes.ts'

export interface HandlerOptions extends FakeOptions {
  /** Only answer requests to this base URL. @default any host */
  url?: string
}

/**
 * The fake daemon as msw request handlers. They work with `observe()`. For `benchmark()`, use `fakeDaemon()` instead.
 *
 * @example
 * const server = setupServer(...handlers({ replies: [{ text: 'Hello!' }] }))
 * server.listen()
 */
export function handlers(options: HandlerOptions): HttpHandler[] {
  const { url, ...checked } = checkFake(options, { url: v.optional(text) }, 'handlers()')
  return createRoutes(loadFakeConfig(checked, 'handlers()'), url).map(({ method, pattern, answer }) =>
    http[method](pattern, ({ request }) => answer(request, now())),
  )
}
