import { asText, type JsonObject } from '../support/json.ts'
import type { FakeModel } from './config.ts'
import type { Models } from './models.ts'

type Answer = [status: number, body: unknown]

interface Route {
  method: 'get' | 'post'
  path: string
  /** `asked` is the JSON body, or the query. */
  answer(models: Models, asked: JsonObject): Answer
}

/** A made-up size, of which the GPU's share is what matters. */
const SIZE = 1e9

const details = ({ quantization }: FakeModel) => ({ format: 'gguf', quantization_level: quantization ?? 'unknown' })

const tag = (model: FakeModel) => {
  const name = model.name.includes(':') ? model.name : `${model.name}:latest`
  return { name, model: name, size: SIZE, digest: model.digest ?? '', details: details(model) }
}

const withModel =
  (answer: (model: FakeModel, models: Models) => unknown) =>
  (models: Models, asked: JsonObject): Answer => {
    const name = asText(asked.model) ?? asText(asked.name) ?? models.all[0]?.name ?? 'fake'
    const model = models.find(name)
    return model ? [200, answer(model, models)] : [404, { error: `model '${name}' not found` }]
  }

/** With a state for each model, as llama-server's router gives; one that accepts any model has none to list. */
const modelList = (models: Models): Answer => [
  200,
  {
    object: 'list',
    data: models.all.map((model) => ({
      id: model.name,
      object: 'model',
      owned_by: 'inference-budget',
      ...(!models.acceptsAny && { status: { value: models.isLoaded(model) ? 'loaded' : 'unloaded' } }),
    })),
  },
]

export const IDENTITY_ROUTES: Route[] = [
  { method: 'get', path: '/api/version', answer: (models) => [200, { version: models.version }] },
  { method: 'get', path: '/api/tags', answer: (models) => [200, { models: models.all.map(tag) }] },
  {
    method: 'get',
    path: '/api/ps',
    answer: (models) => [
      200,
      {
        models: models.all
          .filter((model) => models.isLoaded(model))
          .map((model) => ({
            ...tag(model),
            size_vram: typeof model.gpuShare === 'number' ? Math.round(SIZE * model.gpuShare) : undefined,
            context_length: models.contextOf(model) ?? undefined,
          })),
      },
    ],
  },
  {
    method: 'post',
    path: '/api/show',
    answer: withModel((model) => ({ details: details(model), capabilities: ['completion'] })),
  },
  { method: 'get', path: '/v1/models', answer: modelList },
  {
    method: 'get',
    path: '/v1beta/models',
    answer: (models) => [200, { models: models.all.map(({ name }) => ({ name: `models/${name}` })) }],
  },
  { method: 'get', path: '/models', answer: modelList },
  {
    method: 'post',
    path: '/models/unload',
    answer: withModel((model, models) => {
      models.unload(model)
      return { success: true }
    }),
  },
  {
    method: 'get',
    path: '/props',
    answer: withModel((model, models) => ({
      build_info: models.version,
      total_slots: models.slots,
      default_generation_settings: { n_ctx: models.contextOf(model) },
    })),
  },
  { method: 'get', path: '/health', answer: () => [200, { status: 'ok' }] },
  { method: 'get', path: '/bankml/metrics', answer: () => [200, { source: 'fake daemon', kept: 0, records: [] }] },
]
