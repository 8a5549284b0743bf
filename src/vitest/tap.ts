// The first set-up file, so that a client made by one of the user's own finds the tap in place.
import { tapFetch } from '../transport/tap/fetch.ts'
import { firstEnvironment } from './relaunch.ts'

tapFetch()
firstEnvironment()
