//! Lists that come in pages.

use gpufleet_plugin::{Problem, Result};

/// Only there to stop at a server that ignores the offset.
const MOST_PAGES: usize = 1000;

/// One page of a list.
pub struct Page<T> {
    pub items: Vec<T>,
    pub is_last: bool,
}

impl<T> Page<T> {
    /// A page of a list that ends with the first page of fewer than `limit` items.
    pub fn of_at_most(limit: usize, items: Vec<T>) -> Self {
        Self { is_last: items.len() < limit, items }
    }
}

/// Gathers a whole list. `page` is given the offset: the number of items so far.
pub async fn all_pages<T, F>(mut page: impl FnMut(usize) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<Page<T>>>,
{
    let mut all = Vec::new();
    for _ in 0..MOST_PAGES {
        let Page { items, is_last } = page(all.len()).await?;
        let is_last = is_last || items.is_empty();
        all.extend(items);
        if is_last {
            return Ok(all);
        }
    }
    Err(Problem::new(
        "A list does not end",
        format!("The server sent {MOST_PAGES} full pages. It may be ignoring the offset."),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn gathers_every_item_once_whatever_the_length() {
        for length in 0..8 {
            let page =
                |offset| async move { Ok(Page::of_at_most(3, (offset..length).take(3).collect())) };
            assert_eq!(all_pages(page).await.unwrap(), Vec::from_iter(0..length));
        }
    }

    #[tokio::test]
    async fn gives_up_on_a_server_that_ignores_the_offset() {
        let problem = all_pages(|_| async { Ok(Page::of_at_most(1, vec![0])) }).await.unwrap_err();
        assert!(problem.to_string().contains("ignoring the offset"));
    }
}
