import Ajv from 'ajv/dist/2020.js'
import addFormats from 'ajv-formats'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { fitSchema } from '../../src/protocol/fake-answers/fit-schema.ts'
import { standInPieces } from '../../src/protocol/privacy/stand-in.ts'
import { fuzzing } from '../support/fuzz.ts'

const ajv = addFormats(new Ajv({ strict: false }))
const listFaults = (schema, value) => (ajv.validate(schema, value) ? [] : [JSON.stringify(value), ajv.errorsText()])

const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree)
  },
})
const Chain = z.object({
  get next() {
    return Chain.nullable()
  },
})
const list = (items, more) => ({ type: 'array', items, ...more })
const FORMATS = 'date-time date time duration email hostname uri uri-reference uuid ipv4 ipv6 json-pointer byte'

const SCHEMAS = {
  ...Object.fromEntries(
    Object.entries({
      'bounded numbers': z.tuple([
        z.number().gt(0).lt(1),
        z.int().positive(),
        z.int().negative(),
        z.number().min(7).multipleOf(5),
      ]),
      "zod's formats": z.tuple([
        z.email(),
        z.url(),
        z.uuid(),
        z.iso.datetime(),
        z.iso.date(),
        z.iso.time(),
        z.iso.duration(),
        z.ipv4(),
        z.ipv6(),
        z.base64(),
        z.ulid(),
        z.nanoid(),
        z.e164(),
        z.uuidv7(),
        z.emoji(),
      ]),
      patterns: z.tuple([
        z.string().regex(/^[A-Z]{2}-\d{4,}$/),
        z.string().regex(/^\d+$/).min(5),
        z.string().startsWith('ab').endsWith('yz'),
        z.string().length(3),
      ]),
      'a tagged union': z.discriminatedUnion('kind', [
        z.object({ kind: z.literal('a'), n: z.number() }),
        z.object({ kind: z.literal('b') }),
      ]),
      'a tree': Tree,
      'a chain': Chain,
      'a record with listed keys': z.record(z.enum(['a', 'b']), z.number().min(2)),
      'an intersection': z.intersection(
        z.looseObject({ a: z.number().min(1) }),
        z.looseObject({ a: z.number().max(5), b: z.boolean() }),
      ),
    }).map(([name, type]) => [name, z.toJSONSchema(type)]),
  ),
  formats: { prefixItems: FORMATS.split(' ').map((format) => ({ type: 'string', format })) },
  'lists of distinct items': {
    prefixItems: [
      { type: 'string' },
      { type: 'integer' },
      { enum: ['a', 'b', 'c'] },
      { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] },
    ].map((items) => list(items, { minItems: 3, uniqueItems: true })),
  },
  'a map that may not be empty': {
    type: 'object',
    additionalProperties: { type: 'integer', minimum: 3 },
    minProperties: 2,
  },
  'a reference with an escaped name': {
    $defs: { 'Page[Order item]': { type: 'integer', minimum: 2 } },
    $ref: '#/$defs/Page%5BOrder%20item%5D',
  },
  'an enum of null alone': { enum: [null] },
  'a key that objects inherit': {
    type: 'object',
    required: ['constructor'],
    properties: { constructor: { type: 'string' } },
  },
}

describe.each(Object.entries(SCHEMAS))('%s', (_name, schema) => {
  test('is fitted from nothing', () => expect(listFaults(schema, fitSchema(schema))).toEqual([]))

  test('is fitted in the shape of any answer', () => {
    const fitting = fc.property(
      fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant(fitSchema(schema))),
      (answer) => void expect(listFaults(schema, fitSchema(schema, answer))).toEqual([]),
    )
    fc.assert(fitting, fuzzing(30))
  })
})

test("Gemini's own form of a schema is read", () => {
  const schema = { type: 'OBJECT', properties: { tags: { type: 'ARRAY', minItems: '2', items: { type: 'STRING' } } } }
  expect(fitSchema(schema)).toEqual({ tags: ['x', 'x'] })
})

test('a schema that never ends, or that is none, gives a value all the same', () => {
  const endless = { type: 'array', minItems: 1e9, items: { $ref: '#' } }
  expect([Array.isArray(fitSchema(endless)), fitSchema({ $ref: '#' }), fitSchema({ $ref: '#/%' })]).toEqual([
    true,
    'x',
    'x',
  ])
  fc.assert(
    fc.property(fc.jsonValue(), (schema) => fitSchema(schema) !== undefined),
    fuzzing(100),
  )
})

describe('a stand-in', () => {
  const schema = z.toJSONSchema(
    z.object({
      名前: z.string(),
      route: z.enum(['billing', 'tech']),
      isUrgent: z.boolean(),
      sums: z.array(z.number()),
      note: z.string().optional(),
      more: z.record(z.string(), z.string()),
    }),
  )
  const answer = { 名前: 'Zoë', route: 'billing', isUrgent: true, sums: [41, 42], more: { secret: 'word' } }
  const cut = (text, places) => {
    const ends = [...new Set(places)].sort((a, b) => a - b)
    return [0, ...ends].map((from, i) => text.slice(from, ends[i]))
  }

  test("has the answer's shape and the schema's keys, and nothing that the model chose, however it was streamed", () => {
    const text = JSON.stringify(answer, null, 1)
    const streaming = fc.property(
      fc.array(fc.integer({ min: 1, max: text.length - 1 }), { maxLength: 200, size: 'max' }),
      (places) => {
        const pieces = standInPieces(cut(text, places), schema)
        expect(JSON.parse(pieces.join(''))).toEqual({
          名前: 'x',
          route: 'tech',
          isUrgent: false,
          sums: [0, 0],
          more: {},
        })
        expect(pieces).not.toContain('')
      },
    )
    fc.assert(streaming, fuzzing(200))
  })

  test.each([
    ['Grüße, Anna', 'xxxxxxxxxxxxx'],
    ['{"name":"Anna"}', '{}             '],
    ['["Anna",7]', '["x",0]   '],
    ['```json\n["Anna"]\n```', '```json\n["x"]   \n```'],
    ['<think>Anna</think>\n["Anna"]', '<think>xxxx</think>\n["x"]   '],
    ['{"name":"An', 'xxxxxxxxxxx'],
  ])('for %j, with no schema, is %j', (text, expected) => expect(standInPieces([text])).toEqual([expected]))
})
