import type { Dialect } from '../dialect.ts'
import { gatewayDialect, gatewayEmbedDialect, gatewayRerankDialect } from './ai-gateway.ts'
import { chatDialect } from './chat.ts'
import { completionsDialect } from './completions.ts'
import { embeddingsDialect, geminiEmbedDialect, ollamaEmbedDialect } from './embeddings.ts'
import { geminiDialect } from './gemini.ts'
import { interactionsDialect } from './interactions.ts'
import { messagesDialect } from './messages.ts'
import { ollamaDialect } from './ollama.ts'
import { rerankDialect } from './rerank.ts'
import { responsesDialect } from './responses.ts'

export const DIALECTS: readonly Dialect[] = [
  ollamaDialect,
  chatDialect,
  responsesDialect,
  messagesDialect,
  geminiDialect,
  interactionsDialect,
  completionsDialect,
  embeddingsDialect,
  ollamaEmbedDialect,
  geminiEmbedDialect,
  rerankDialect,
  gatewayDialect,
  gatewayEmbedDialect,
  gatewayRerankDialect,
]

/** The format spoken on a path, if it is a model's route. */
export const findDialect = (path: string): Dialect | undefined => DIALECTS.find(({ route }) => route.test(path))

/** The part of a path that names a model's route, which is the same under any base address. */
export const findRoute = (path: string): string | undefined => findDialect(path)?.route.exec(path)?.[0]

export const generates = ({ kind }: Dialect): boolean => kind === 'generation'

/** Earlier releases took these calls for the app's own work, so the snapshots and baselines that they wrote lack them. */
export const isNewerDialect = (dialect: Dialect | undefined): boolean =>
  dialect === interactionsDialect || dialect === gatewayRerankDialect

/** The base of an address that was given with a generating route at its end. */
export function withoutRoute(path: string): string {
  const ending = DIALECTS.filter(generates)
    .map(({ route, pastedRoute }) => pastedRoute ?? route)
    .find((route) => route.test(path))
  return ending ? path.replace(ending, '') : path
}
