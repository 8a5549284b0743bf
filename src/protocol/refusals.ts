import type { JsonObject } from '../support/json.ts'
import type { Failure } from './exchange.ts'

/**
 * Parameters that this package adds and a server may reject. The token cap is renamed, never dropped: results need one.
 */
const REFUSABLE: Record<string, { named: RegExp; renameTo?: string }> = {
  max_tokens: { named: /max_completion_tokens/, renameTo: 'max_completion_tokens' },
  stream_options: { named: /\b(stream_options|include_usage)\b/ },
  temperature: { named: /\btemperature\b/ },
  seed: { named: /\bseed\b/ },
  encoding_format: { named: /\bencoding_format\b/ },
  cache_prompt: { named: /\bcache_prompt\b/ },
}

/**
 * The parameters of `body` that an error rejects by name. `said` is the whole response body, searched if the message
 * names none.
 */
export function refusedIn(failure: Failure, said: string, body: JsonObject): string[] {
  if (failure.status !== 400 && failure.status !== 422) return []
  const named = (text: string) =>
    Object.entries(REFUSABLE)
      .filter(([name, { named }]) => body[name] !== undefined && named.test(text))
      .map(([name]) => name)
  const inMessage = named(failure.message)
  return inMessage.length > 0 ? inMessage : named(said.match(/"(param|loc)"\s*:\s*("[^"]*"|\[[^\]]*\])/g)?.join() ?? '')
}

export function withoutRefused(body: JsonObject, refused: ReadonlySet<string>): JsonObject {
  return Object.fromEntries(
    Object.entries(body).flatMap(([name, value]) => {
      const kept = refused.has(name) ? REFUSABLE[name]?.renameTo : name
      return kept ? [[kept, value]] : []
    }),
  )
}

export function describeRefusal(name: string): string {
  const renameTo = REFUSABLE[name]?.renameTo
  return renameTo ? `${name} sent as ${renameTo}` : `${name} refused, not sent`
}
