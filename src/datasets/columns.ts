import type { JsonObject } from '../support/json.ts'
import { quote } from '../support/text.ts'

/** Normalises a column name, so that case, spaces, hyphens and underscores do not matter. */
export const normaliseName = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '')

const names = (list: string) => list.split(' ').map(normaliseName)

/** What other tools call each field. */
export const COLUMNS = {
  text: names('prompt text texts instruction question input context content messages conversations conversation turns'),
  /** Used only if no column in `text` exists, because `turn` is otherwise a number. */
  lastResort: names('turn prompts'),
  maxTokens: names(
    'output_tokens output_length output_tokens_count completion_tokens_count max_tokens max_completion_tokens max_output_tokens',
  ),
  system: names('system system_prompt prefix'),
  time: names('timestamp atMs'),
  session: names('session_id session'),
  tag: names('category tag'),
  media: names('image images image_files image_url video videos audio audios'),
}

/** A row's fields, keyed by their normalised names. */
export type Fields = Map<string, { name: string; value: unknown }>

export function fieldsOf(object: JsonObject): Fields {
  const fields: Fields = new Map()
  for (const name of Object.keys(object)) {
    const folded = normaliseName(name)
    // If two columns have the same normalised name, keep both, so that the conflict can be reported.
    fields.set(fields.has(folded) ? `${folded} ${name}` : folded, { name, value: object[name] })
  }
  return fields
}

/** The fields that have one of these names. */
export function named(fields: Fields, wanted: readonly string[]) {
  return [...fields].filter(([key]) => wanted.includes(key.split(' ')[0] ?? '')).map(([, field]) => field)
}

export function listNames(fields: Iterable<{ name: string }>): string {
  const all = [...fields].map(({ name }) => quote(name))
  return all.length > 12 ? `${all.slice(0, 12).join(', ')}, …` : all.join(', ') || 'none'
}
