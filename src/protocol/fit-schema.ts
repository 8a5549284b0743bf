// Makes a value that fits a JSON Schema. Of another value it can take the shape, and takes nothing else.

import { asAmount, asList, asObject, asText, isObject, type JsonObject } from '../support/json.ts'
import { MOST_LENGTH, plainNumber, plainString } from './plain-values.ts'

/** Past this depth only what is required is made, so that a recursive schema ends. */
const DEPTH = { optional: 3, most: 40 }
const MOST_VALUES = 100_000

const typeOf = (value: unknown) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value)

/** Gemini writes them in capitals. */
function listTypes(schema: JsonObject): string[] {
  const named = [schema.type ?? []].flat().map((type) => String(type).toLowerCase())
  const implied = schema.properties ? ['object'] : schema.items || schema.prefixItems ? ['array'] : []
  return [...(named.length > 0 ? named : implied), ...(schema.nullable ? ['null'] : [])]
}

const allows = (types: string[], like: unknown) =>
  types.includes(typeOf(like)) || (typeof like === 'number' && types.includes('integer'))

const combine = (a: JsonObject, b: JsonObject): JsonObject => ({
  ...a,
  ...b,
  ...(a.properties && b.properties ? { properties: { ...asObject(a.properties), ...asObject(b.properties) } } : {}),
  required: [...asList(a.required), ...asList(b.required)],
})

class Fitter {
  #root: unknown
  #made = 0

  constructor(root: unknown) {
    this.#root = root
  }

  /** One schema, with its references followed and its choices made. */
  #flatten(given: unknown, like: unknown, depth: number, hops = 0): JsonObject {
    const { $ref, allOf, anyOf, oneOf, ...own } = asObject(given)
    if (hops > DEPTH.most || ++this.#made > MOST_VALUES) return own
    const steps = asText($ref)?.split('/').slice(1)
    const target = steps?.reduce((at, step) => Object(at)[step.replaceAll('~1', '/').replaceAll('~0', '~')], this.#root)
    const flatten = (schema: unknown) => this.#flatten(schema, like, depth, hops + 1)
    const choices = asList(anyOf ?? oneOf).map(flatten)
    const [chosen = {}] = choices.sort((a, b) => suitability(b, like, depth) - suitability(a, like, depth))
    return [...[target ?? [], asList(allOf)].flat().map(flatten), chosen].reduce(combine, own)
  }

  fit(given: unknown, like: unknown, depth = 0): unknown {
    const schema = this.#flatten(given, like, depth)
    if ('const' in schema) return schema.const
    // Which one the answer chose is a word of it. The shortest takes no more room.
    const listed = asList(schema.enum).filter((value) => value !== null)
    if (listed.length > 0) return listed.toSorted((a, b) => JSON.stringify(a).length - JSON.stringify(b).length)[0]
    const types = listTypes(schema)
    const mayEnd = types.includes('null') && (like === null || (like === undefined && depth > DEPTH.optional))
    if (mayEnd || depth > DEPTH.most || this.#made > MOST_VALUES) return null
    const usual = types.find((type) => type !== 'null') ?? types[0] ?? typeOf(like === undefined ? '' : like)
    const type = types.includes(typeOf(like)) ? typeOf(like) : usual
    if (type === 'object') return this.#fitObject(schema, like, depth)
    if (type === 'array') return this.#fitList(schema, like, depth)
    if (type === 'number' || type === 'integer') return plainNumber(schema, type === 'integer')
    if (type === 'string') return plainString(schema)
    return type === 'boolean' ? false : null
  }

  #fitObject(schema: JsonObject, like: unknown, depth: number): JsonObject {
    const properties = asObject(schema.properties)
    const optional = Object.keys(properties).filter((key) => (isObject(like) ? key in like : depth < DEPTH.optional))
    const keys = [...new Set([...optional, ...asList(schema.required).map(String)])]
    return Object.fromEntries(keys.map((key) => [key, this.fit(properties[key], asObject(like)[key], depth + 1)]))
  }

  #fitList(schema: JsonObject, like: unknown, depth: number): unknown[] {
    const tuple = asList(schema.prefixItems ?? schema.items)
    const usual = Array.isArray(like) ? like.length : tuple.length || Number(depth < DEPTH.optional)
    const length = Math.min(
      Math.max(usual, Number(schema.minItems ?? 0)),
      Number(schema.maxItems ?? MOST_LENGTH),
      MOST_LENGTH,
    )
    return Array.from({ length }, (_, i) => {
      const item = this.#flatten(tuple[i] ?? schema.items, asList(like)[i], depth + 1)
      return this.fit(schema.uniqueItems ? setApart(item, i) : item, asList(like)[i], depth + 1)
    })
  }
}

/** The schema of the item of this index, in a list whose items must all differ. */
function setApart(item: JsonObject, index: number): JsonObject {
  if (Array.isArray(item.enum)) return { const: item.enum[index % item.enum.length] }
  const minimum = plainNumber(item, true) + index * (asAmount(item.multipleOf) ?? 1)
  return { ...item, minimum, minLength: (asAmount(item.minLength) ?? 1) + index }
}

/** How well one of a schema's choices suits: it has the type and the keys of `like`, or else is no null until it must be. */
function suitability(choice: JsonObject, like: unknown, depth: number): number {
  const types = listTypes(choice)
  if (like === undefined) return types[0] === 'null' ? depth - DEPTH.optional - 0.5 : 0
  const keys = Object.keys(asObject(like))
  const lacking = asList(choice.required).filter((key) => !keys.includes(String(key)))
  return allows(types, like) ? keys.filter((key) => key in asObject(choice.properties)).length - lacking.length : -1e6
}

/** With `like`, it has that value's types, optional keys and lengths of lists. */
export const fitSchema = (schema: unknown, like?: unknown): unknown => new Fitter(schema).fit(schema, like)
