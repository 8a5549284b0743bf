import { URL } from 'node:url'
import { type HttpHandler, http } from 'msw'
import { DIALECTS } from '../protocol/dialects/index.ts'
import { FAKE_HEADER, WARMUP_HEADER } from '../protocol/exchange.ts'
import { isoNow, now } from '../support/clock.ts'
import { asObject, parseJson } from '../support/json.ts'
import type { FakeConfig } from './config.ts'
import { Daemon } from './daemon.ts'
import { IDENTITY_ROUTES } from './identity-routes.ts'

/** When each request reached the loopback port, which is a little before its handler sees it. */
export const arrivals = new WeakMap<Request, number>()

const escaped = (text: string) => text.replace(/[^\w]/g, '\\$&')

/** The fake daemon as msw handlers. Without `base`, they answer on any host. */
export function createHandlers(config: FakeConfig, base?: string): HttpHandler[] {
  const daemon = new Daemon(config)
  const root = base ? escaped(base.replace(/\/+$/, '').replace(/\/v1$/, '')) : 'https?://[^/]+'
  const marked = (response: Response) => {
    if (response.type !== 'error') response.headers.set(FAKE_HEADER, String(config.speed))
    return response
  }
  const bodyOf = async (request: Request) => asObject(parseJson(await request.clone().text()))

  const identity = IDENTITY_ROUTES.map(({ method, path, answer }) =>
    http[method](new RegExp(`^${root}${path}$`), async ({ request }) => {
      const asked = method === 'get' ? Object.fromEntries(new URL(request.url).searchParams) : await bodyOf(request)
      const [status, body] = answer(daemon.models, asked)
      return marked(Response.json(body, { status }))
    }),
  )
  const calls = DIALECTS.map((dialect) =>
    http.post(new RegExp(`^${root}(/.*)?${dialect.route.source}`), async ({ request }) => {
      const arrivedMs = arrivals.get(request) ?? now()
      const path = new URL(request.url).pathname
      const body = await bodyOf(request)
      const model = dialect.model({ path, body })
      // An app may have an /api/chat of its own, which its other handlers serve.
      if (!model) return undefined
      return marked(
        await daemon.answer({
          dialect,
          model,
          path,
          body,
          arrivedMs,
          createdAt: isoNow(),
          signal: request.signal,
          isWarmUp: request.headers.has(WARMUP_HEADER),
        }),
      )
    }),
  )
  return [...calls, ...identity]
}
