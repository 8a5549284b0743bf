import { asList, asObject, type JsonObject } from '../../support/json.ts'
import type { Dialect } from '../dialect.ts'
import { isSystemTurn } from './request-parts.ts'

const PREFIX_DIGITS = 10

/** A random prefix that defeats the prompt cache. Its length is fixed, so that all calls have the same token count. */
export const cachePrefix = (random: number): string =>
  `${String(Math.floor(random * 10 ** PREFIX_DIGITS)).padStart(PREFIX_DIGITS, '0')}\n`

export function prefixContent(content: unknown, prefix: string): unknown {
  if (!Array.isArray(content)) return prefix + (typeof content === 'string' ? content : '')
  const first = asObject(content[0])
  if (typeof first.text === 'string') return content.with(0, { ...first, text: prefix + first.text })
  return [{ type: String(first.type).startsWith('input_') ? 'input_text' : 'text', text: prefix }, ...content]
}

function prefixTurns(turns: JsonObject[], prefix: string, builtInSystem?: string | null): JsonObject[] {
  const firstSystem = turns.findIndex(isSystemTurn)
  if (builtInSystem && firstSystem !== 0) return [{ role: 'system', content: prefix + builtInSystem }, ...turns]
  // Some templates move a later system message to the top, so either may come first.
  return turns.map((turn, i) =>
    i === 0 || i === firstSystem ? { ...turn, content: prefixContent(turn.content, prefix) } : turn,
  )
}

/** Builds `Dialect.withPrefix` from the names of the body's system prompt field and input field. */
export const prefixing =
  ({ system, input }: { system?: string; input: string }): Dialect['withPrefix'] =>
  (body, prefix, builtInSystem) => {
    if (system && body[system] && String(body[system]) !== '')
      return { ...body, [system]: prefixContent(body[system], prefix) }
    const given = body[input]
    if (given === undefined) return body
    if (typeof given !== 'string')
      return { ...body, [input]: prefixTurns(asList(given).map(asObject), prefix, builtInSystem) }
    if (system && builtInSystem) return { ...body, [system]: prefix + builtInSystem }
    return { ...body, [input]: prefix + given }
  }
