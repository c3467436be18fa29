// The JSON that the inspector's endpoints return.

/** Anyone can read this, so it has no warm URL, which may have a key in its query. */
export interface RouteListing {
  path: string;
  formats: { name: string; mediaType: string }[];
  /** The root message, if the schema is published. */
  message?: string;
  /** Names only: a view's paths would reveal a private document's fields. */
  views: string[];
  deltas: boolean;
  /** Whether the route has a CORS policy of its own. */
  cors: boolean;
}

/** The size of a JSON document in the CDN coding that makes it smallest. */
export interface CdnSize {
  coding: string;
  bytes: number;
}
