import { URL } from 'node:url'
import { type HttpHandler, http } from 'msw'
import { dialectOf } from '../providers/dialects/index.ts'
import { now } from '../support/clock.ts'
import { asObject, asText, parseJson } from '../support/json.ts'
import { FAKE_HEADER, WARMUP_HEADER } from '../transport/exchange.ts'
import type { FakeConfig } from './config.ts'
import { Daemon } from './daemon.ts'
import { IDENTITY_ROUTES } from './identity-routes.ts'

const MODEL_ROUTES = ['/api/generate', '/api/chat', '/chat/completions', '/responses', '/v1/messages']

/** When each request reached the loopback port, which is a little before its handler sees it. */
export const arrivals = new WeakMap<Request, number>()

const escaped = (text: string) => text.replace(/[^\w]/g, '\\$&')

/** The fake daemon as msw handlers. Without `base`, they answer on any host. */
export function handlersOf(config: FakeConfig, base?: string): HttpHandler[] {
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
  const calls = MODEL_ROUTES.map((route) =>
    http.post(new RegExp(`^${root}(/.*)?${route}$`), async ({ request }) => {
      const arrivedMs = arrivals.get(request) ?? now()
      const path = new URL(request.url).pathname
      const body = await bodyOf(request)
      const [dialect, model] = [dialectOf(path), asText(body.model)]
      // An app may have an /api/chat of its own, which its other handlers serve.
      if (!dialect || !model) return undefined
      return marked(
        await daemon.answer({
          dialect,
          model,
          path,
          body,
          arrivedMs,
          signal: request.signal,
          isWarmUp: request.headers.has(WARMUP_HEADER),
        }),
      )
    }),
  )
  return [...calls, ...identity]
}
