//! A list of views that touches the DOM only for those that came, went or changed.
//!
//! Leptos's own views do more than a busy list can afford. `For` takes every row out and puts it back when two or more
//! are added at the top, and an erased view sets all its attributes again whenever it is drawn.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use leptos::attr::Attribute;
use leptos::attr::any_attribute::AnyAttribute;
use leptos::prelude::*;
use leptos::tachys::hydration::Cursor;
use leptos::tachys::reactive_graph::OwnedView;
use leptos::tachys::renderer::Rndr;
use leptos::tachys::renderer::types::{Element, Node, Placeholder};
use leptos::tachys::view::any_view::AnyViewState;
use leptos::tachys::view::{Position, PositionState};

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

pub(crate) struct Part {
    key: u64,
    version: u64,
    view: Box<dyn FnOnce() -> AnyView + Send>,
}

impl Part {
    /// The part keeps its elements while its `key` is in the list, and is drawn again only when `data` changes.
    pub(crate) fn new<T: Hash + Send + 'static>(
        key: impl Hash,
        data: T,
        view: impl FnOnce(T) -> AnyView + Send + 'static,
    ) -> Self {
        Self { key: digest(key), version: digest(&data), view: Box::new(move || view(data)) }
    }

    fn draw<S>(self, draw: impl FnOnce(AnyView) -> S) -> Drawn<S> {
        Drawn { key: self.key, version: self.version, state: draw((self.view)()) }
    }
}

impl Hash for Part {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.key, self.version).hash(hasher);
    }
}

#[derive(Hash)]
pub(crate) struct Parts(pub(crate) Vec<Part>);

/// Shows one view for each item, and keeps it while the item's key is in the list.
#[component]
pub(crate) fn Each<T, K, V, Items, Key, Child>(each: Items, key: Key, children: Child) -> AnyView
where
    T: Send + 'static,
    K: Hash,
    V: IntoView + 'static,
    Items: Fn() -> Vec<T> + Send + 'static,
    Key: Fn(&T) -> K + Send + 'static,
    Child: Fn(T) -> V + Clone + Send + 'static,
{
    // What a child owns must outlast the effect that draws the list, which is cleaned up at each change.
    let parent = Owner::current().unwrap_or_default();
    following(Box::new(move || {
        let part = |item: T| {
            let (parent, child) = (parent.clone(), children.clone());
            Part::new(key(&item), (), move |()| owned(&parent, Box::new(move || child(item).into_any())))
        };
        Parts(each().into_iter().map(part).collect())
    }))
}

fn owned(parent: &Owner, view: Box<dyn FnOnce() -> AnyView>) -> AnyView {
    let owner = parent.with(Owner::new);
    OwnedView::new_with_owner(owner.with(|| untrack(view)), owner).into_any()
}

/// Draws `parts` again whenever a signal changes that it has read. It is boxed so that all callers share one copy of
/// the effect's code.
pub(crate) fn following(parts: Box<dyn Fn() -> Parts + Send>) -> AnyView {
    parts.into_any()
}

struct Drawn<S = AnyViewState> {
    key: u64,
    version: u64,
    state: S,
}

pub(crate) struct PartsState {
    drawn: Vec<Drawn>,
    end: Placeholder,
}

impl Render for Parts {
    type State = PartsState;

    fn build(self) -> PartsState {
        let drawn = self.0.into_iter().map(|part| part.draw(AnyView::build)).collect();
        PartsState { drawn, end: Rndr::create_placeholder() }
    }

    fn rebuild(self, PartsState { drawn, end }: &mut PartsState) {
        let is_gone = |old: &mut Drawn| self.0.iter().all(|part| part.key != old.key);
        drawn.extract_if(.., is_gone).for_each(|mut gone| gone.state.unmount());
        // Those that are yet to be matched, which follow the others in the DOM.
        let mut rest: VecDeque<Drawn> = std::mem::take(drawn).into();
        for part in self.0 {
            let place = rest.iter().position(|old| old.key == part.key);
            let mut own = match place.and_then(|at| rest.remove(at)) {
                Some(same) if same.version == part.version => same,
                Some(Drawn { mut state, .. }) => part.draw(|view| {
                    view.rebuild(&mut state);
                    state
                }),
                None => part.draw(AnyView::build),
            };
            if place != Some(0) && !rest.iter().any(|next| next.state.insert_before_this(&mut own.state)) {
                end.insert_before_this(&mut own.state);
            }
            drawn.push(own);
        }
        // Any are left only if a key was in the list twice.
        rest.iter_mut().for_each(|extra| extra.state.unmount());
    }
}

impl Mountable for PartsState {
    fn unmount(&mut self) {
        self.drawn.iter_mut().for_each(|part| part.state.unmount());
        self.end.unmount();
    }

    fn mount(&mut self, parent: &Element, marker: Option<&Node>) {
        self.drawn.iter_mut().for_each(|part| part.state.mount(parent, marker));
        self.end.mount(parent, marker);
    }

    fn insert_before_this(&self, child: &mut dyn Mountable) -> bool {
        self.drawn.iter().any(|part| part.state.insert_before_this(child))
            || self.end.insert_before_this(child)
    }

    fn elements(&self) -> Vec<Element> {
        self.drawn.iter().flat_map(|part| part.state.elements()).collect()
    }
}

/// Its HTML is that of a `Vec` of its views. A part must not wait for a resource.
impl RenderHtml for Parts {
    type AsyncOutput = Self;
    type Owned = Self;

    const MIN_LENGTH: usize = 0;

    fn dry_resolve(&mut self) {}

    async fn resolve(self) -> Self {
        self
    }

    fn to_html_with_buf(
        self,
        html: &mut String,
        position: &mut Position,
        escape: bool,
        mark_branches: bool,
        attributes: Vec<AnyAttribute>,
    ) {
        let views: Vec<AnyView> = self.0.into_iter().map(|part| (part.view)()).collect();
        views.to_html_with_buf(html, position, escape, mark_branches, attributes);
    }

    fn hydrate<const FROM_SERVER: bool>(self, cursor: &Cursor, position: &PositionState) -> PartsState {
        let hydrate = |part: Part| part.draw(|view| view.hydrate::<FROM_SERVER>(cursor, position));
        let drawn = self.0.into_iter().map(hydrate).collect();
        let end = cursor.next_placeholder(position);
        position.set(Position::NextChild);
        PartsState { drawn, end }
    }

    fn into_owned(self) -> Self {
        self
    }
}

impl AddAnyAttr for Parts {
    type Output<New: Attribute> = <AnyView as AddAnyAttr>::Output<New>;

    fn add_any_attr<New: Attribute>(self, attribute: New) -> Self::Output<New> {
        self.into_any().add_any_attr(attribute)
    }
}
