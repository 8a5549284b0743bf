import { asText, type JsonObject } from '../support/json.ts'
import type { FakeModel } from './config.ts'
import type { Models } from './models.ts'

type JsonResponse = [status: number, body: unknown]

interface Route {
  method: 'get' | 'post'
  path: string
  /** `asked` is the request's JSON body, or its query parameters for a GET. */
  answer(models: Models, asked: JsonObject): JsonResponse
}

/** A made-up model size in bytes. Clients only use the fraction of it that is on the GPU. */
const MODEL_BYTES = 1e9

const details = ({ quantization }: FakeModel) => ({ format: 'gguf', quantization_level: quantization ?? 'unknown' })

const tag = (model: FakeModel) => {
  const name = model.name.includes(':') ? model.name : `${model.name}:latest`
  return { name, model: name, size: MODEL_BYTES, digest: model.digest ?? '', details: details(model) }
}

const withModel =
  (answer: (model: FakeModel, models: Models) => unknown) =>
  (models: Models, asked: JsonObject): JsonResponse => {
    const name = asText(asked.model) ?? asText(asked.name) ?? models.all[0]?.name ?? 'fake'
    const model = models.find(name)
    return model ? [200, answer(model, models)] : [404, { error: `model '${name}' not found` }]
  }

/** Includes each model's load state, as llama-server's router does, unless the daemon accepts any model. */
const modelList = (models: Models): JsonResponse => [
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

/** The routes that describe the server and its models. */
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
            size_vram: typeof model.gpuShare === 'number' ? Math.round(MODEL_BYTES * model.gpuShare) : undefined,
            context_length: models.contextOf(model) ?? undefined,
          })),
      },
    ],
  },
  {
    method: 'post',
    path: '/api/show',
    answer: withModel((model) => ({ details: details(model), model_info: {}, capabilities: ['completion'] })),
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
